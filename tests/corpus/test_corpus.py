import bz2
import gzip
import lzma
import sys
import time
from collections import Counter
from itertools import chain

import numpy as np
import pytest
from builders import as_text

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, TokenInterner
from w2vbench.corpus import temp_array
from w2vbench.corpus import text as text_module
from w2vbench.corpus.cache import Corpus
from w2vbench.corpus.counting import count_tokens
from w2vbench.corpus.iterable import SentenceSource
from w2vbench.corpus.text import TextSource
from w2vbench.training.jobs import cut_chunks

SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]


def read(source, threads=1):
    interner, sentences = TokenInterner(), []
    for number in chain.from_iterable(ids.tolist() for ids in source._id_blocks(interner, threads)):
        if number >= START_FLAG:
            sentences.append([])
        if number % START_FLAG >= FIRST_WORD_ID:
            sentences[-1].append(interner.tokens[number % START_FLAG - FIRST_WORD_ID])
    assert interner.tokens == list(dict.fromkeys(chain.from_iterable(sentences)))
    return sentences


@pytest.mark.parametrize("seed", range(40))
def test_text_splits_as_python_splits_it(write, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(text_module, "BLOCK_CHARACTERS", int(random.choice([1, 7, 64, 4096])))
    letters = [*"ab\0\x1b!é¡ß€あ、\u1681\u200b😀", "x" * 7, "x" * 15, "y" * 40]
    alphabet = [*letters * 6, *SPACES, *" " * 20, "\r\n"]
    text = "".join(alphabet[n] for n in random.integers(len(alphabet), size=2000))
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    expected = [line.split() for line in lines if line.split()]
    assert read(TextSource((write(text),)), threads=1 + seed % 4) == expected


def test_tokens_that_differ_in_any_one_place_stay_apart(write):
    tokens = ["a" * n + "b" + "a" * (size - n - 1) for size in range(1, 40) for n in range(size)]
    tokens += ["\0" * size for size in range(1, 20)]
    assert read(TextSource((write(" ".join(tokens * 2)),))) == [tokens * 2]
    assert read(SentenceSource([tokens * 2])) == [tokens * 2]


def test_more_distinct_tokens_than_an_encoder_remembers(write):
    tokens = [f"{n:x}" for n in range(700_000)] * 2
    assert read(TextSource((write(" ".join(tokens)),))) == [tokens]
    rows = [tokens[start : start + 1000] for start in range(0, len(tokens), 1000)]
    assert read(SentenceSource(rows)) == rows
    numbers = np.tile(np.arange(2_200_000), 2)
    ids = np.concatenate(
        list(SentenceSource(numbers.reshape(-1, 1000))._id_blocks(TokenInterner(), 1))
    )
    np.testing.assert_array_equal(ids % START_FLAG - FIRST_WORD_ID, numbers)


@pytest.mark.parametrize("seed", range(10))
def test_sentences_of_any_kind_and_length_come_back(seed):
    random = np.random.default_rng(seed)
    kinds = [int, str, lambda n: f"{n:030}", lambda n: (n,) if n < 9 else -n]
    sentences = [
        [kinds[random.integers(4)](n) for n in random.integers(300, size=size).tolist()]
        for size in random.choice([0, 1, 3, 31, 32, 33, 100], 80)
    ]

    def one_list_refilled():
        tokens = []
        for sentence in sentences:
            tokens[:] = ["".join(list(t)) if type(t) is str else t for t in sentence]
            yield tokens

    mixed = [tuple(sentence) if random.random() < 0.3 else sentence for sentence in sentences]
    for source in (sentences, mixed, one_list_refilled()):
        assert read(SentenceSource(source)) == sentences


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("bom.txt", lambda text: ("\ufeff" + text).encode()),
        ("crlf.txt", lambda text: text.replace("\n", "\r\n").encode()),
        ("cr.txt", lambda text: text.replace("\n", "\r").encode()),
        ("gaps.txt", lambda text: text.replace("\n", " \n\n").replace(" ", "\t\xa0").encode()),
        ("no_end.txt", lambda text: text.strip().encode()),
        ("a.gz", lambda text: gzip.compress(text.encode())),
        ("a.bz2", lambda text: bz2.compress(text.encode())),
        ("a.xz", lambda text: lzma.compress(text.encode())),
    ],
)
def test_files_as_people_save_them(write, sentences, name, convert):
    assert read(TextSource((write(convert(as_text(sentences)), name),))) == sentences


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_must_be_named(write, sentences, encoding):
    path = write(as_text(sentences).encode(encoding))
    line = 2 if encoding == "latin-1" else 1
    with pytest.raises(UnicodeDecodeError, match=rf"file\.txt, line {line}: not UTF-8.*`encoding`"):
        read(TextSource((path,)))
    assert read(TextSource((path,), encoding)) == sentences


@pytest.mark.parametrize("name", ["cut.gz", "cut.xz"])
def test_a_damaged_archive_is_named(write, sentences, name):
    with pytest.raises((EOFError, OSError), match=name):
        read(TextSource((write(gzip.compress(as_text(sentences).encode())[:-20], name),)))


def test_tokens_are_told_apart_as_a_dict_would():
    odd = [1, "1", 1.5, (1, 2), b"1", 2**70, -1, "", "\ud800", "Ā", "\x00\x01"]
    same = [np.int32(1), True, np.str_("1"), 1.0]
    assert read(SentenceSource([odd, [], same, np.array([1, -1]), np.array([2**63], "u8")])) == [
        *(odd, [], [1, 1, "1", 1], [1, -1], [2**63])
    ]


def test_spilled_ids_come_back_whole(monkeypatch, random):
    monkeypatch.setattr(temp_array, "SPILL_BYTES", 1000)
    walks = random.integers(500, size=(9000, 40))
    corpus = Corpus(SentenceSource(iter(walks)))
    counts = count_tokens(corpus, 1, True, lambda counts: None)
    assert counts.by_token == Counter(walks.ravel().tolist())
    data = corpus.next_pass({n: n for n in range(500)}, 1, False)
    ids = np.concatenate(list(data.blocks)) % START_FLAG - FIRST_WORD_ID
    np.testing.assert_array_equal(data.word_numbers[ids], walks.ravel())


def test_an_unchanged_file_is_read_once_and_a_changed_one_again(write, monkeypatch):
    path = write("a b\n")
    time.sleep(0.06 if path.stat().st_ctime_ns % 10**9 else 2.1)
    opened, open_file = [], text_module.open_file
    monkeypatch.setattr(
        text_module, "open_file", lambda *args: opened.append(1) or open_file(*args)
    )
    corpus, vocabulary = Corpus(TextSource((path,))), {"a": 0, "b": 1}

    def rows():
        ids = np.concatenate(list(corpus.next_pass(vocabulary, 1, False).blocks))
        return (ids % START_FLAG - FIRST_WORD_ID).tolist()

    assert (rows(), rows(), len(opened)) == ([0, 1], [0, 1], 1)
    for text, expected in [("b a\n", [1, 0]), ("a a\n", [0, 0])] * 20:
        path.write_text(text)
        assert rows() == expected


@pytest.mark.parametrize("seed", range(30))
def test_stretches_cover_every_id_once_whatever_the_blocks(seed):
    random = np.random.default_rng(seed)
    is_start = random.random(2000) < random.choice([0, 0.01, 0.3])
    is_start[0] = True
    ids = (np.arange(2000) + START_FLAG * is_start).astype(np.uint32)
    size, margin = random.integers(1, 300), random.integers(1, 90)
    blocks = np.split(ids, np.sort(random.integers(2000, size=20)))

    stretches = list(cut_chunks(blocks, size, margin))

    own = [stretch.ids[stretch.first : stretch.last] for stretch in stretches]
    np.testing.assert_array_equal(np.concatenate(own), ids)
    assert [len(s.ids) for s in stretches] == [len(s.ids) for s in cut_chunks([ids], size, margin)]
    for stretch, trained in zip(stretches, own, strict=True):
        assert trained[0] >= START_FLAG or stretch.first == margin or stretch.ids[0] >= START_FLAG
        assert stretch.ends_sentence or len(stretch.ids) - stretch.last == margin
