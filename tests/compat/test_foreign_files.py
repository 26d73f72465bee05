"""Files in other formats, other tables and oversized input get quick errors that say what to do."""

import gzip
import io
import json
import pickle
import tarfile
import tracemalloc
import zipfile

import gensim.models
import numpy as np
import pytest
from builders import keyed

from w2vbench import KeyedVectors, StarSpace, Word2Vec, encode_corpus
from w2vbench.io import word2vec_reader

load = KeyedVectors.load_word2vec_format
BODY = "river 1 0.5 -0.25\nstream 0.75 0.5 0.125\nstone -0.5 1 0.25\n"


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", BODY)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return buffer.getvalue()


READERS = {
    "text": load,
    "binary": lambda path: load(path, binary=True),
    "corpus": lambda path: Word2Vec(corpus_file=path),
    "latin-1 corpus": lambda path: Word2Vec(corpus_file=path, encoding="latin-1"),
    "encode": lambda path: encode_corpus(path, path.with_name("c.w2vcorpus")),
    "starspace": lambda path: StarSpace().train(path),
    "pairs": lambda path: keyed({"a": [1]}).evaluate_word_pairs(path),
    "analogies": lambda path: keyed({"a": [1]}).evaluate_word_analogies(path),
    "safetensors": KeyedVectors.load_safetensors,
    "gensim": KeyedVectors.load,
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (zipped(), "a.bin", "a zip archive"),
        (gzip.compress(tarred()), "a.tar.gz", "a tar archive|compressed by gzip"),
        (gzip.compress(BODY.encode()), "a.bin", r"gzip.*\.gz"),
        (b"PAR1\x15\x04\x15 a b", "a.parquet", "a Parquet table"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "a.bin", "fastText.*load_facebook_vectors"),
    ],
    ids=["zip", "tar", "gzip", "parquet", "fasttext"],
)
def test_another_format_is_named(write, reader, content, name, cause):
    with pytest.raises((ValueError, pickle.UnpicklingError), match=f"{name}: .*({cause})"):
        READERS[reader](write(content, name))


def test_our_own_formats_name_their_loaders(tmp_path):
    keyed({"a": [1]}).save(tmp_path / "a.bin")
    keyed({"a": [1]}).save_safetensors(tmp_path / "b.bin")
    for name, cause in {"a.bin": "a pickle.*`load`", "b.bin": "`load_safetensors`"}.items():
        with pytest.raises(UnicodeDecodeError, match=cause):
            load(tmp_path / name, binary=True)


@pytest.mark.parametrize("reader", ["corpus", "latin-1 corpus", "encode", "starspace"])
@pytest.mark.parametrize(
    "record", [{"text": "a b"}, ["a", "b"], [1, 2], [["a", "b"]], [{"text": "a"}]], ids=str
)
def test_json_is_not_a_corpus(write, reader, record):
    with pytest.raises(ValueError, match=r"file\.txt: this is JSON"):
        READERS[reader](write(f"{json.dumps(record)}\n" * 9))


@pytest.mark.parametrize("start", ["PAR1 PK", '{ "a" : b }', '["sic"', "[1] note", "BZh9"])
def test_text_that_merely_starts_alike_is_a_corpus(write, start):
    assert "mustard" in Word2Vec(corpus_file=write(f"{start} mustard\n" * 99)).wv


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.125\t-0.5\t0.75\n-0.375\t0.25\t0.5\n", "no keys"),
        ("3 3 12\n" + BODY, "3 numbers expected, 2 found. If this is a header"),
        ("2 2 12\na 1 0.5\nb 0.5 1\n", "header of three numbers"),
        ("word 1 2 3\n" + BODY, "numbers the columns"),
        ("word 0 1 2\n" + BODY, "numbers the columns"),
        ("river 1 0.5\n" + BODY, "3 numbers expected, 2 found"),
        ("river 1 0.5 1 1\n" + BODY, "3 numbers expected, 4 found"),
        ("river\tstream\t8.5\nriver\tstone\t2\n", "rated pairs"),
        ("the 100\nof 50\n", "counts"),
        ("1 7 0.5\n1 3 0.25\n2 3 1\n", "edges"),
    ],
)
def test_an_odd_first_line_or_another_table_is_blamed_on_line_1(write, text, cause):
    with pytest.raises(ValueError, match=rf"file\.txt, line 1: .*{cause}"):
        load(write(text))


def test_vectors_in_a_corpus_folder_are_not_read_as_text(write, tmp_path):
    write("a b\n" * 9, "corpus.txt")
    Word2Vec(corpus_file=tmp_path).wv.save_word2vec_format(tmp_path / "vectors.txt")
    with pytest.raises(ValueError, match=r"vectors\.txt: this is a file of vectors"):
        Word2Vec(corpus_file=tmp_path)


def test_headerless_vectors_that_only_look_odd_load(write):
    assert load(write("7 0.5 1\n12 1 0.25\n")).index_to_key == ["7", "12"]
    assert load(write("1.5 0.5 1\na 1 0.25\n")).index_to_key == ["1.5", "a"]
    assert load(write("the 100\nof 50\n"), no_header=True)["of"] == 50
    assert load(write("\t0.5\t1\na\t1\t0.25\n")).index_to_key == ["", "a"]


def test_gloves_header_does_not_count_its_last_row(write):
    text = "3 3\n" + BODY + "<unk> 1 2 3\n"
    assert load(write(text)).index_to_key == ["river", "stream", "stone", "<unk>"]
    assert len(load(write(text), limit=3)) == 3
    for more, line in {text + "sea 1 2 3\n": 6, text.replace("<unk>", "sea"): 5}.items():
        with pytest.raises(ValueError, match=f"line {line}: .*more than the 3 rows.*limit=3"):
            load(write(more))


class Endless(io.RawIOBase):
    def __init__(self, start, filler):
        self.start, self.filler, self.size = io.BytesIO(start), filler, 0

    def readable(self):
        return True

    def readinto(self, buffer):
        data = self.start.read(len(buffer)) or self.filler * (len(buffer) // len(self.filler) or 1)
        buffer[: len(data)] = data[: len(buffer)]
        self.size += len(data)
        return min(len(data), len(buffer))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("start", [b"", b"2 3\n", b"2 16000000\n"])
def test_an_endless_token_is_refused_within_the_limit(start, binary):
    stream = Endless(start, b"x")
    with pytest.raises(ValueError, match="16,777,216 bytes"):
        load(io.BufferedReader(stream), binary=binary)
    assert stream.size < 5 * word2vec_reader.MAX_KEY_BYTES


def test_an_endless_row_or_count_line_is_refused(write):
    with pytest.raises(ValueError, match="line 2: it is far too long for 3 numbers"):
        load(io.BufferedReader(Endless(b"2 3\na", b" 1")))
    with pytest.raises(ValueError, match="line 1: a key may have at most"):
        load(write(BODY), io.BufferedReader(Endless(b"", b"x")))


def test_a_long_run_of_spaces_in_a_vocabulary_file(write):
    """This would take hours if it were quadratic."""
    gap = " " * 3_000_000
    vectors = load(write(BODY), write(f"river{gap}7\nold{gap}mill 2\n", "counts"))
    assert vectors.get_vecattr("river", "count") == 7
    with pytest.raises(ValueError, match="counts, line 1: a key and its count"):
        load(write(BODY), write(f"river{gap}x\n", "counts"))


def test_a_lying_safetensors_header_costs_no_memory(write):
    entry = {"dtype": "F32", "shape": [10**6, 10**3], "data_offsets": [0, 4 * 10**9]}
    metadata = {"format": "w2vbench.KeyedVectors", "version": "1"}
    header = json.dumps({"__metadata__": metadata, "vectors": entry}).encode()
    path = write(len(header).to_bytes(8, "little") + header)
    tracemalloc.start()
    with pytest.raises(ValueError, match="cut short"):
        KeyedVectors.load_safetensors(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_old_gensim_pickles_load_or_are_called_too_old(write):
    model = object.__new__(gensim.models.Word2Vec)
    vars(model).update(index2word=["a"], syn0=np.ones((1, 2), "f"))
    with pytest.raises(ValueError, match=r"file\.txt: .*too old"):
        Word2Vec.load(write(pickle.dumps(model)))

    vectors = object.__new__(gensim.models.KeyedVectors)
    vocab = {"a": gensim.models.keyedvectors.CompatVocab(count=3, index=0)}
    vars(vectors).update(vector_size=2, index2word=["a"], vectors=np.ones((1, 2), "f"), vocab=vocab)
    data = pickle.dumps(vectors, 2).replace(b"keyedvectors\nCompat", b"deprecated.keyedvectors\n")
    assert KeyedVectors.load(write(data)).get_vecattr("a", "count") == 3
