import gzip
import os
import struct
import tracemalloc

import gensim.models
import numpy as np
import pytest
from builders import keyed, small_model, twins

from w2vbench import KeyedVectors
from w2vbench.io import record_blocks, word2vec_writer

load = KeyedVectors.load_word2vec_format

ROWS = {
    "river": [1, 0.5, -0.25],
    "stream": [0.75, 0.5, 0],
    "stone": [-0.5, 1, 0.25],
    "café": [0.25, -1, 0.5],
}
BODY = "".join(f"{key} {' '.join(map(str, row))}\n" for key, row in ROWS.items())
TEXT = "4 3\n" + BODY
BINARY = b"4 3\n" + b"".join(
    f"{key} ".encode() + struct.pack("<3f", *row) + b"\n" for key, row in ROWS.items()
)
FUZZ_ROUNDS = int(os.environ.get("W2VBENCH_FUZZ_ROUNDS", 1500))


def assert_holds(vectors, rows):
    assert vectors.index_to_key == list(rows)
    assert vectors.key_to_index == {key: row for row, key in enumerate(rows)}
    np.testing.assert_array_equal(vectors.vectors, list(rows.values()))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TEXT, {}),
        ("\ufeff" + TEXT, {}),
        ("\ufeff" + BODY, {}),
        (TEXT.strip(), {}),
        (TEXT.replace("\n", " \r\n"), {}),
        (TEXT.replace("\n", "\r"), {}),
        ("\n" + TEXT.replace("\n", "\n \n"), {}),
        (TEXT.replace(" ", "\t"), {}),
        (TEXT.replace(" ", "   ").replace("\n", "\n  "), {}),
        (TEXT.replace(" 0.5", " +5E-1").replace("0.25", ".25").replace(" 1 ", " 1. "), {}),
        (BODY, {}),
        (BODY, {"no_header": True}),
        (TEXT, {"limit": 99}),
        (TEXT.encode("latin-1"), {"encoding": "latin-1"}),
        (TEXT.encode("utf-16"), {"encoding": "utf-16"}),
        (TEXT.encode("utf-8-sig"), {"encoding": "utf-8-sig"}),
        (BINARY, {"binary": True}),
        (BINARY.replace(b"\n", b"").replace(b"4 3", b"4 3\n"), {"binary": True}),
    ],
)
def test_files_as_people_save_them(write, content, options):
    assert_holds(load(write(content), **options), ROWS)


@pytest.mark.parametrize(
    ("content", "options", "kind", "cause"),
    [
        ("", {}, ValueError, "empty"),
        ("a title\n" + BODY, {}, ValueError, "line 1: a header"),
        ("3 3\n" + BODY, {}, ValueError, "line 5: .*more than the 3 rows declared"),
        ("5 3\n" + BODY, {}, EOFError, "ends after line 5; 5 rows declared, 4 found"),
        ("4 0\n" + BODY, {}, ValueError, "line 1: the vector size"),
        (TEXT.replace("0.75 0.5 0", "0.75"), {}, ValueError, "line 3: 3 numbers expected, 1 found"),
        (TEXT.replace("stream 0.75", "77"), {}, ValueError, "line 3: 3 numbers expected, 2 found"),
        (
            TEXT.replace("0.75", "0.75 9"),
            {},
            ValueError,
            "line 3: .*4 found.*allow_numbers_in_keys",
        ),
        (BODY.replace("0\nstone", "0stone"), {}, ValueError, "line 2: 3 numbers expected"),
        (TEXT.replace("0.75", "nan"), {}, ValueError, "line 3: .*not finite"),
        (TEXT.replace("0.75", "-Inf"), {}, ValueError, "line 3: .*not finite"),
        (TEXT.replace("0.75", "1e39"), {}, ValueError, "line 3: .*not finite"),
        (
            TEXT.replace("0.75", "1e9"),
            {"datatype": np.float16},
            ValueError,
            "'stream' is not finite",
        ),
        (TEXT.replace("0.75", "0,75"), {}, ValueError, "line 3: .*'0,75' is not one"),
        (TEXT.replace("\n", "\n\n").replace("0.75", "1e"), {}, ValueError, "line 5"),
        (TEXT, {"no_header": True}, ValueError, "line 1: 3 numbers expected, 1 found"),
        (TEXT.encode("latin-1"), {}, UnicodeDecodeError, "line 5: not UTF-8.*encoding"),
        (TEXT.encode("utf-16"), {}, UnicodeDecodeError, "line 1: not UTF-8.*encoding"),
        (TEXT, {"binary": True}, ValueError, "is text.*binary=False"),
        (BODY, {"binary": True}, ValueError, "line 1"),
        (BINARY, {}, UnicodeDecodeError, "is binary.*binary=True"),
        (BINARY[:-7], {"binary": True}, EOFError, "truncated in record 4 of 4"),
        (b"3" + BINARY[1:], {"binary": True}, ValueError, "record 4: .*more than the 3"),
        (BINARY[:-5] + b"\xff" * 4, {"binary": True}, ValueError, "record 4: .*not finite"),
        (
            BINARY.replace(b"\xa9", b""),
            {"binary": True},
            UnicodeDecodeError,
            "record 4.*encoding.*unicode_errors",
        ),
    ],
)
def test_damage_is_named(write, content, options, kind, cause):
    with pytest.raises(kind, match=rf"file\.txt.*{cause}"):
        load(write(content), **options)


def test_a_limit_stops_before_later_damage(write):
    for content, binary in [(TEXT + "junk", False), (BINARY[:-3], True)]:
        assert_holds(load(write(content), binary=binary, limit=2), dict(list(ROWS.items())[:2]))


@pytest.mark.parametrize(("errors", "key"), [("replace", "caf\ufffd"), ("ignore", "caf")])
def test_a_key_cut_inside_a_character(write, errors, key):
    assert (
        load(write(BINARY.replace(b"\xa9", b"")), binary=True, unicode_errors=errors).index_to_key[
            3
        ]
        == key
    )


def test_the_first_of_a_duplicate_key_wins(write, caplog):
    assert_holds(load(write("5 3\n" + BODY.replace("stone", "river 9 9 9\nstone"))), ROWS)
    assert "'river' (line 4)" in caplog.text


@pytest.mark.parametrize("header", [True, False])
def test_odd_keys_come_back_from_text(tmp_path, header):
    keys = [
        "old mill",
        ". . .",
        "a\xa0b",
        "\xa0",
        " ",
        "\t",
        "",
        "7",
        "nan",
        "a\tb",
        "#",
        "route 66",
    ]
    rows = {key: [n, 0.5] for n, key in enumerate(keys)}
    keyed(rows).save_word2vec_format(path := tmp_path / "a.txt", write_header=header)
    assert_holds(load(path, allow_numbers_in_keys=True), rows)


@pytest.mark.parametrize(
    ("key", "value", "binary"),
    [
        ("old mill", 1, True),
        ("a\nb", 1, False),
        (" a", 1, False),
        ("a ", 1, False),
        ("a", np.nan, False),
        ("a", np.inf, True),
    ],
)
def test_what_would_not_come_back_is_not_written(write, key, value, binary):
    path = write("old")
    with pytest.raises(ValueError, match=repr(key).replace("\\", "\\\\")):
        keyed({"fine": [1], key: [value]}).save_word2vec_format(path, binary=binary)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_files_are_gensims_to_the_byte(
    random, tmp_path, monkeypatch, many_cores, suffix, binary, dtype
):
    monkeypatch.setattr(record_blocks, "FIRST_BLOCK", 64)
    monkeypatch.setattr(record_blocks, "LARGEST_BLOCK", 4096)
    monkeypatch.setattr(word2vec_writer, "VALUES_PER_BLOCK", 500)
    ours, theirs = twins(random, 400, 50, dtype)
    ours.expandos["count"] = theirs.expandos["count"] = random.integers(20, size=400)
    for name, vectors in [("ours", ours), ("theirs", theirs)]:
        paths = [str(tmp_path / f"{name}{end}") for end in (suffix, ".counts")]
        vectors.save_word2vec_format(*paths, binary=binary, prefix="*")
    for end in (suffix, ".counts"):
        contents = {
            gensim.utils.open(tmp_path / f"{name}{end}", "rb").read() for name in ("ours", "theirs")
        }
        assert len(contents) == 1

    for counts in (paths[1], None):
        options = {"fvocab": counts, "binary": binary, "datatype": dtype}
        loaded = load(paths[0], **options)
        expected = gensim.models.KeyedVectors.load_word2vec_format(paths[0], **options)
        assert_holds(loaded, dict(zip(expected.index_to_key, expected.vectors, strict=True)))
        assert (loaded.vectors.dtype, loaded.next_index) == (dtype, expected.next_index)
        np.testing.assert_array_equal(loaded.expandos["count"], expected.expandos["count"])


def test_every_kind_of_float32_is_written_as_numpy_does_and_comes_back(random, tmp_path):
    bits = random.integers(2**32, size=60_000, dtype=np.uint32).view(np.float32)
    edges = np.concatenate([10.0 ** np.arange(-45, 39), 2.0 ** np.arange(-149, 128)]).astype(
        np.float32
    )
    halves = random.normal(size=5000).astype(np.float16)
    near = [np.nextafter(edges, np.float32(way)) for way in (0, np.inf)]
    values = np.concatenate(
        [bits[np.isfinite(bits)], edges, *near, halves, np.float32([0, -0.0, 7.038531e-26])]
    )
    keyed({"w": values}).save_word2vec_format(path := tmp_path / "a.txt")
    assert path.read_text().split()[3:] == list(map(str, values))
    assert load(path).vectors.tobytes() == values.tobytes()


def test_decimals_of_any_length_are_rounded_correctly(random, write):
    values = random.normal(size=3000) * 10.0 ** random.integers(-30, 30, 3000)
    texts = [f"{v:.{n % 30}{'ef'[n % 2]}}" for n, v in enumerate(values)] + [
        "0." + "0" * 900 + "1e901",
        "1" * 900 + "e-899",
        "1e-999",
    ]
    path = write("w " + " ".join(texts))
    assert load(path, datatype=np.float64).vectors[0].tolist() == list(map(float, texts))
    np.testing.assert_array_equal(load(path).vectors[0], np.float32(list(map(float, texts))))
    above_a_tie = "1.00000005960464477539062500000000001"  # by way of a double, it would round down
    assert load(write(f"w {above_a_tie}")).vectors[0, 0] == np.nextafter(*np.float32([1, 2]))


def test_a_file_that_compresses_very_well_outgrows_its_first_guess(write):
    rows = {f"w{n}": [n] + [0] * 199 for n in range(3000)}
    text = "".join(f"{key} {' '.join(map(str, row))}\n" for key, row in rows.items())
    assert_holds(load(write(gzip.compress(text.encode()), "a.gz")), rows)


@pytest.mark.parametrize("header", ["99999999999 300", "4 16000000", f"{10**25} {10**25}"])
@pytest.mark.parametrize("binary", [False, True])
def test_a_lying_header_costs_no_memory(write, header, binary):
    path = write(header.encode() + (BINARY if binary else TEXT.encode())[3:] * 500)
    tracemalloc.start()
    with pytest.raises((ValueError, EOFError), match=r"file\.txt"):
        load(path, binary=binary)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_fuzzed_files_load_finite_or_are_refused_by_name(write):
    random, loaded = np.random.default_rng(1), 0
    pieces = [
        b" ",
        b"\n",
        b"\r",
        b"\t",
        b"\0",
        b"\xff",
        b"e",
        b"-",
        b".",
        b"9" * 30,
        b"e999",
        b"0" * 900,
        b"1 ",
    ]
    for _ in range(FUZZ_ROUNDS):
        data = bytearray([TEXT.encode(), BODY.encode(), BINARY][random.integers(3)])
        for _ in range(random.integers(1, 4)):
            place = random.integers(len(data) + 1)
            piece = [b"", random.bytes(2), pieces[random.integers(len(pieces))]][random.integers(3)]
            data[place : place + random.choice([0, 0, 1, 5, 100])] = piece
        options = {"binary": random.random() < 0.4, "datatype": random.choice(["f", "d"])}
        try:
            vectors = load(write(bytes(data)), **options)
        except (ValueError, EOFError) as error:
            assert "file.txt" in str(error), data  # noqa: PT017
        else:
            loaded += 1
            assert vectors.vectors.shape == (len(vectors.key_to_index), vectors.vector_size), data
            assert np.isfinite(vectors.vectors).all(), data
    assert 0.02 < loaded / FUZZ_ROUNDS < 0.9


def test_added_free_and_integer_rows_are_written_once_each(write, tmp_path):
    vectors = load(write(TEXT))
    vectors.add_vectors(["sea"], np.ones((1, 3)))
    vectors.save_word2vec_format(path := tmp_path / "a.txt")
    assert_holds(load(path), ROWS | {"sea": [1, 1, 1]})
    vectors = KeyedVectors(1, count=3)
    vectors.add_vector(0, [2])
    vectors.save_word2vec_format(path)
    assert path.read_text() == "1 1\n0 2.0\n"


@pytest.mark.parametrize("name", ["a.txt", "a.gz"])
def test_appending(tmp_path, name):
    keyed({"a": [1]}).save_word2vec_format(tmp_path / name, total_vec=2)
    keyed({"b": [2]}).save_word2vec_format(tmp_path / name, write_header=False, append=True)
    assert_holds(load(tmp_path / name), {"a": [1], "b": [2]})


@pytest.mark.parametrize("binary", [False, True])
def test_intersected_vectors_stay_frozen(sentences, write, binary):
    model = small_model(vector_size=3)
    model.build_vocab(sentences)
    model.wv.intersect_word2vec_format(write(BINARY if binary else TEXT), lockf=0.0, binary=binary)
    before = model.wv["mill"].copy()
    model.train(sentences, total_examples=60, epochs=2)
    assert (len(model.wv), model.wv["river"].tolist()) == (12, ROWS["river"])
    assert (model.wv["mill"] != before).all()
