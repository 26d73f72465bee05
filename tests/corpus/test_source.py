"""Sources that are written outside the package, with its public names only."""

from dataclasses import dataclass

import gensim.models
import numpy as np
import pytest
from builders import assert_same_model, small_model

from w2vbench import Block, Source, Word2Vec, encode_corpus
from w2vbench.ppmi import ppmi_svd


class Rows(Source):
    """Each row of a matrix is a sentence."""

    def __init__(self, tokens, rows, version=None):
        self.tokens, self.rows, self.stamp, self.reads = tokens, rows, version, 0

    def read(self):
        self.reads += 1
        for part in np.array_split(self.rows, 3):
            yield Block(self.tokens, part.ravel(), np.arange(part.size) // self.rows.shape[1])

    def version(self):
        return self.stamp


class Without(Source):
    """Another source, less one token."""

    def __init__(self, inner, token):
        self.inner, self.token, self.is_one_shot = inner, token, inner.is_one_shot

    def read(self):
        for tokens, indices, sentence_ids in self.inner.read():
            is_kept = np.array([token != self.token for token in tokens], bool)[indices]
            yield Block(tokens, indices[is_kept], sentence_ids[is_kept])


class Given(Source):
    def __init__(self, *blocks):
        self.blocks = blocks

    def read(self):
        yield from self.blocks


@pytest.fixture
def rows(random):
    return random.integers(0, 30, (200, 7))


@pytest.mark.parametrize(
    "tokens",
    [[f"w{n}" for n in range(40)], range(100, 140), np.arange(40) * 2, np.arange(40).astype(str)],
    ids=["list", "range", "integers", "strings"],
)
@pytest.mark.parametrize("version", [None, 1])
@pytest.mark.parametrize("settings", [{}, {"max_vocab_size": 25}, {"unk_token": "?"}], ids=str)
def test_a_source_trains_as_its_sentences_do(rows, tokens, version, settings):
    settings = settings | {"min_count": 1 if "max_vocab_size" in settings else 45}
    sentences = np.asarray(tokens)[rows].tolist()
    source = Rows(tokens, rows, version)
    assert list(source) == sentences
    assert_same_model(small_model(source, **settings), small_model(sentences, **settings))


def test_a_source_is_read_again_only_if_it_may_have_changed(rows):
    unknown, fixed = Rows(range(30), rows), Rows(range(30), rows, version=1)
    for source in (unknown, fixed):
        model = Word2Vec(vector_size=8)
        model.build_vocab(source)
        model.train(source, total_examples=200, epochs=3)
    assert (unknown.reads, fixed.reads) == (4, 1)

    model.build_vocab(fixed, update=True)
    fixed.rows, fixed.stamp = rows[:10], 2
    assert model.train(fixed, total_examples=10, epochs=3)[1] == 3 * 70


@pytest.mark.parametrize("kind", ["text", "encoded", "list", "generator"])
def test_a_source_wraps_another(rows, write, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("w2vbench.corpus.text.BLOCK_CHARACTERS", 64)  # which cuts sentences
    monkeypatch.setattr("w2vbench.corpus.iterable.BLOCK_IDS", 10)
    sentences = [[], *rows.astype(str).tolist(), [], rows.ravel()[:300].astype(str).tolist()]
    path = write("\n".join(map(" ".join, sentences)))
    inner = {
        "text": lambda: Source.from_files(path),
        "encoded": lambda: Source.from_files(encode_corpus(path, tmp_path / "c.w2vcorpus")),
        "list": lambda: Source.from_sentences(sentences),
        "generator": lambda: Source.from_sentences(iter(sentences)),
    }[kind]
    expected = [[word for word in sentence if word != "3"] for sentence in sentences if sentence]
    assert list(Without(inner(), "3")) == expected
    assert_same_model(small_model(Without(inner(), "3")), small_model(expected))


def test_a_wrapper_may_edit_the_tokens_of_a_block(write, monkeypatch):
    class Marked(Source):
        def read(self):
            for block in Source.from_files(write("a b c\n" * 100 + "d\n")).read():
                assert len(block.tokens) == len(set(block.indices))
                block.tokens[:] = [f"{token}!" for token in block.tokens]
                yield block

    monkeypatch.setattr("w2vbench.corpus.text.BLOCK_CHARACTERS", 64)
    assert list(Marked()) == [["a!", "b!", "c!"]] * 100 + [["d!"]]


@pytest.mark.parametrize("train", [small_model, ppmi_svd])
def test_a_one_shot_source_is_read_once(rows, train):
    source = Rows(range(30), rows)
    source.is_one_shot = True
    train(source, vector_size=4)
    assert source.reads == 1


@pytest.mark.parametrize("train", [small_model, ppmi_svd])
def test_a_wrapper_that_hides_a_generator_is_told_so(sentences, train):
    source = Without(Source.from_sentences(iter(sentences)), "the")
    source.is_one_shot = False
    with pytest.raises(ValueError, match="must set is_one_shot"):
        train(source, vector_size=4)


def test_sources_that_cannot_be_compared(rows):
    @dataclass
    class Matrix(Source):
        rows: np.ndarray

        def read(self):
            return Rows(range(30), self.rows).read()

        def version(self):
            return 1

    model = small_model()
    model.build_vocab(Matrix(rows))
    assert model.train(Matrix(rows[:100]), total_examples=100, epochs=1)[1] == 700


def test_a_source_is_not_a_corpus_file(rows):
    with pytest.raises(TypeError, match="goes in corpus_iterable"):
        Word2Vec(corpus_file=Rows(range(30), rows))


def test_other_readers_of_sentences_take_a_source(rows):
    source, sentences = Rows(range(30), rows), rows.tolist()
    np.testing.assert_array_equal(
        ppmi_svd(source, vector_size=4, sample=0).vectors,
        ppmi_svd(sentences, vector_size=4, sample=0).vectors,
    )
    model = small_model(sentences)
    assert model.log_likelihood(source) == model.log_likelihood(sentences)
    theirs = gensim.models.Word2Vec(source).wv  # whose order of equal counts depends on NumPy
    counts = [{key: wv.get_vecattr(key, "count") for key in range(30)} for wv in (theirs, model.wv)]
    assert counts[0] == counts[1]


def test_every_block_starts_a_sentence_and_may_be_empty():
    source = Given(Block("ab", [0, 1], [7, 7]), Block([], [], []), Block("cb", [1, 0], ["x", "y"]))
    assert list(source) == [["a", "b"], ["b"], ["c"]]
    model = small_model(source)
    assert (model.corpus_count, model.wv.get_vecattr("b", "count")) == (3, 2)


@pytest.mark.parametrize(
    ("block", "error", "message"),
    [
        (["a", "b"], TypeError, "Given.read must yield Blocks"),
        (Block("ab", [0, 2], [0, 0]), IndexError, "from 0 to 2, but there are 2 tokens"),
        (Block("ab", [-1, 1], [0, 0]), IndexError, "from -1 to 1"),
        (Block("ab", [0.0, 1.0], [0, 0]), TypeError, "must be integers"),
        (Block("ab", [0, 1], [0]), ValueError, "equally long"),
        (Block("ab", [[0, 1]], [[0, 0]]), ValueError, "1-D"),
        (Block("ab", [0, 1], [np.nan, np.nan]), ValueError, "NaN"),
        (Block(["a", None], [0, 1], [0, 0]), TypeError, "missing value"),
    ],
)
def test_a_bad_block_is_refused(block, error, message):
    with pytest.raises(error, match=message):
        small_model(Given(block))
