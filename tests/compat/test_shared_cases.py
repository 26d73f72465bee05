"""The inputs on which gensim goes wrong, from the shared data, with their known right results."""

import zipfile
from functools import partial

import numpy as np
import pytest

from w2vbench import KeyedVectors, StarSpace, Word2Vec
from w2vbench.scoring.pair_files import read_pairs


@pytest.fixture
def vectors(shared):
    return KeyedVectors.load_word2vec_format(shared / "cases/vectors/eval.txt")


@pytest.mark.parametrize(
    "name",
    [
        "clean.txt",
        "clean.bin",
        "bom.txt",
        "crlf_trailing_space.txt",
        "aligned_columns.txt",
        "no_header.txt",
        "duplicate_key.txt",
    ],
)
def test_clean_vectors(shared, name):
    loaded = KeyedVectors.load_word2vec_format(
        shared / "cases/vectors" / name, binary=name.endswith("bin")
    )
    keys, scores = zip(*loaded.most_similar("river"), strict=True)
    assert keys == ("stream", "stone", "café")
    assert scores == pytest.approx([0.968364, -0.047619, -0.285714], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "key"), [("key_with_spaces.txt", ". . ."), ("nbsp_key.txt", "\xa0")]
)
def test_keys_with_spaces(shared, name, key):
    loaded = KeyedVectors.load_word2vec_format(shared / "cases/vectors" / name)
    assert (len(loaded), loaded[key].tolist()) == (6, [0.5] * 3)


@pytest.mark.parametrize(
    ("name", "binary", "cause"),
    [
        ("clean.txt", True, "is text"),
        ("clean.bin", False, "is binary"),
        ("count_too_low.txt", False, "line 5"),
        ("count_too_high.txt", False, "after line 5; 5 rows declared, 4 found"),
        ("short_row.txt", False, "line 3: 3 numbers expected, 1 found"),
        ("nan_value.txt", False, "line 3.*not finite"),
        ("truncated.bin", True, "record 4 of 4"),
        ("cut_character.bin", True, "record 4: not UTF-8"),
        ("latin1.txt", False, "line 5: not UTF-8"),
    ],
)
def test_damaged_vectors(shared, name, binary, cause):
    with pytest.raises((ValueError, EOFError), match=f"{name}.*{cause}"):
        KeyedVectors.load_word2vec_format(shared / "cases/vectors" / name, binary=binary)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        *(
            (name, {}, (0.912059, 0.571429, 0))
            for name in [
                "clean.tsv",
                "bom.tsv",
                "spaces.txt",
                "mixed_separators.tsv",
                "decimal_comma.tsv",
                "header_row.tsv",
            ]
        ),
        ("spaces.txt", {"delimiter": " "}, (0.912059, 0.571429, 0)),
        ("latin1.tsv", {"encoding": "latin-1"}, (0.912059, 0.571429, 0)),
        ("clean.tsv", {"restrict_vocab": 6}, (0.800277, 0.2, 37.5)),
        ("eszett.tsv", {}, (0.930490, 0.7, 0)),
    ],
)
def test_pairs(shared, vectors, name, options, expected):
    pearson, spearman, unknown = vectors.evaluate_word_pairs(
        shared / "cases/pairs" / name, **options
    )
    assert (pearson[0], spearman[0], unknown) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "score", "skipped"),
    [
        ("clean.txt", {}, 0.8, 0),
        ("clean.txt", {"restrict_vocab": 6}, 1, 2),
        ("bom.txt", {}, 0.8, 0),
        ("no_section.txt", {}, 0.8, 0),
        ("latin1.txt", {"encoding": "latin-1"}, 0.8, 0),
        ("eszett.txt", {}, 1, 0),
        ("all_unknown.txt", {"dummy4unknown": True}, 0, 0),
        ("cosmul.txt", {}, 0, 0),
        ("cosmul.txt", {"similarity_function": "most_similar_cosmul"}, 1, 0),
    ],
)
def test_analogies(shared, vectors, name, options, score, skipped):
    found, sections = vectors.evaluate_word_analogies(shared / "cases/analogies" / name, **options)
    assert (found, len(sections[-1]["skipped"])) == (score, skipped)


@pytest.mark.parametrize("name", ["clean.txt", "bom.txt", "cr_only.txt", "nbsp.txt", "latin1.txt"])
@pytest.mark.parametrize("workers", [1, 4])
def test_corpora(shared, many_cores, name, workers):
    corpus = {
        "corpus_file": shared / "cases/corpora" / name,
        "encoding": "latin-1" if "latin" in name else None,
    }
    model = Word2Vec(vector_size=8, min_count=1, sample=0, workers=workers)
    model.build_vocab(**corpus)
    before = model.wv.vectors.copy()
    assert model.train(**corpus, total_words=model.corpus_total_words, epochs=1) == (360, 360)
    assert (len(model.wv), model.wv.get_vecattr("the", "count"), model.corpus_count) == (
        12,
        100,
        60,
    )
    assert np.any(model.wv.vectors != before, axis=1).all()


def test_reader_cases_that_load(shared, caplog):
    folder, load = shared / "cases/readers", KeyedVectors.load_word2vec_format
    archive = zipfile.ZipFile(folder / "repository.zip")
    for loaded in (
        load(folder / "glove_write_header.txt"),
        load(archive.open("model.bin"), binary=True),
        KeyedVectors.load(folder / "gensim_3_deprecated.kv"),
        StarSpace.load_tsv(folder / "empty_word_first.tsv").word_vectors,
    ):
        assert loaded[["river", "stone"]].tolist() == [[1, 0.5, -0.25], [-0.5, 1, 0.25]]
    sizes = {"hashtags.tsv": 5, "numbered_blank_row.csv": 3}
    assert {name: len(read_pairs(folder / name)) for name in sizes} == sizes
    StarSpace(epochs=1).train(folder / "quoted_lines.txt")
    assert "4 of 6 examples are skipped" in caplog.text


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bare_matrix.tsv", "no keys"),
        ("three_number_header.txt", "line 1"),
        ("fasttext_model.bin", "fastText"),
        ("saved_by_gensim.bin", "pickle"),
        ("vectors.zip", "zip archive"),
        ("gzipped.bin", "gzip"),
        ("vectors.bin.tar.gz", "tar archive"),
        ("corpus.tar.gz", "tar archive"),
        ("missing_column.csv", "line 1: .*lacks the column"),
        ("gensim_0_12.model", "too old"),
    ],
)
def test_reader_cases_that_are_refused(shared, vectors, name, cause):
    readers = {
        "corpus.tar.gz": lambda path: Word2Vec(corpus_file=path),
        "missing_column.csv": vectors.evaluate_word_analogies,
        "gensim_0_12.model": KeyedVectors.load,
    }
    load = partial(KeyedVectors.load_word2vec_format, binary=name[-4:] not in (".tsv", ".txt"))
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        readers.get(name, load)(shared / "cases/readers" / name)
