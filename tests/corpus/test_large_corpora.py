"""Folders, encoded corpora, and counting past what one interner holds."""

import gzip
import os
import pickle
import shutil
import time
from collections import Counter
from itertools import chain

import gensim.models
import numpy as np
import pytest
from builders import as_text, zipf_sentences
from gensim.utils import RULE_DEFAULT, RULE_KEEP

from w2vbench import EncodedCorpus, Word2Vec, encode_corpus
from w2vbench.cli.main import main
from w2vbench.corpus import encoded, external_count, token_counts
from w2vbench.corpus import text as text_module
from w2vbench.corpus.discovery import find_files
from w2vbench.eval.trainers.corpora import write_corpus

SMALL = {"vector_size": 16, "epochs": 2, "workers": 1, "min_count": 2}


def assert_same_model(one, other):
    assert one.wv.index_to_key == other.wv.index_to_key
    assert (one.corpus_count, one.corpus_total_words) == (
        other.corpus_count,
        other.corpus_total_words,
    )
    np.testing.assert_array_equal(one.wv.expandos["count"], other.wv.expandos["count"])
    np.testing.assert_array_equal(one.wv.vectors, other.wv.vectors)


@pytest.fixture
def lines(random):
    """Zipfian sentences, with long, non-ASCII and rare words among them."""
    made = zipf_sentences(random, 400)
    for sentence in made:
        sentence.append(f"{'é長' * random.integers(9)}{random.integers(150)}")
    return made


@pytest.fixture
def text(write, lines):
    return write(as_text(lines))


@pytest.fixture
def folder(tmp_path, lines):
    """The same sentences in five files, among others that are no part of the corpus."""
    root = tmp_path / "parts [1]"
    (root / "b").mkdir(parents=True)
    (root / ".git").mkdir()
    parts = [as_text(lines[start : start + 100]) for start in range(0, 400, 100)]
    (root / "c?#.txt").write_bytes(parts[3].replace("\n", "\r").encode())
    (root / "b" / "2.txt").write_bytes(b"")
    (root / "b" / "1.txt.gz").write_bytes(gzip.compress(parts[1].encode()))
    (root / "b.txt").write_bytes(parts[2].strip().encode("utf-8-sig"))
    (root / "a.txt").write_bytes(parts[0].strip().encode())
    for junk in (".DS_Store", ".git/index", "b/._1.txt", "Thumbs.db", "old.w2vcorpus"):
        (root / junk).write_bytes(b"\xff\0junk")
    return root


@pytest.fixture
def small_runs(monkeypatch):
    monkeypatch.setattr(text_module, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(external_count, "RUN_TOKENS", 300)
    monkeypatch.setattr(token_counts, "PIECE_BYTES", 700)
    monkeypatch.setattr(encoded, "CHECKED_IDS", 1000)


def test_a_folder_a_pattern_and_a_list_are_their_files_in_order(text, folder):
    expected = Word2Vec(corpus_file=text, **SMALL)
    listed = [folder / "a.txt", str(folder / "b"), os.fsencode(folder / "[bc]*.txt")]
    for given in (folder, folder / "*", f"{folder}/**", folder / "**" / "*.txt*", listed):
        assert_same_model(Word2Vec(corpus_file=given, **SMALL), expected)


def test_a_name_that_exists_is_no_pattern(write, tmp_path):
    files = [str(write("x", name)) for name in ("a*.txt", "a[1].txt", "a1.txt")]
    assert [find_files(file) for file in files] == [(file,) for file in files]
    assert find_files([files[2], files[0], files[2]]) == (files[2], files[0], files[2])


def test_nothing_to_read_is_an_error(tmp_path, write):
    write("a b", ".hidden")
    for given in (tmp_path, tmp_path / "*", [], "", [tmp_path / ".hidden", tmp_path / "absent"], 3):
        with pytest.raises(FileNotFoundError):
            Word2Vec(corpus_file=given)


@pytest.mark.parametrize("target", ["..", "absent"])
def test_a_link_that_loops_or_is_broken_is_an_error(folder, target):
    (folder / "b" / "link").symlink_to(target)
    with pytest.raises(OSError, match="link"):
        find_files(folder)


@pytest.mark.parametrize(
    "bad", [b"\xe9", b"\xe2\x00\x00", b"\xe3\xc0\x80", b"\xc2", b"\xed\xa0\x80"]
)
def test_bad_bytes_are_found_in_their_file(folder, bad):
    (folder / "b" / "2.txt").write_bytes(b"good\nthen a" + bad + b" b\n")
    model = Word2Vec([["a", "b"]], min_count=1)
    with pytest.raises(UnicodeDecodeError, match=r"2\.txt, line 2"):
        model.train(corpus_file=folder, total_examples=1, epochs=1)
    with pytest.raises(UnicodeDecodeError, match=r"2\.txt, line 2"):
        model.build_vocab(corpus_file=folder)


def test_a_file_that_is_added_between_calls_is_trained(folder):
    time.sleep(0.06)  # so that the first reading is kept
    model = Word2Vec(**SMALL)
    model.build_vocab(corpus_file=folder)
    (folder / "d.txt").write_text("w1 w2 w3")
    words = model.corpus_total_words
    assert model.train(corpus_file=folder, total_words=words, epochs=1)[1] == words + 3


def test_a_subclass_that_counts_gets_the_sentences_and_a_real_dict(folder, lines):
    class Own(Word2Vec):
        def _scan_vocab(self, sentences, *rest):
            assert list(sentences) == lines
            return super()._scan_vocab(sentences, *rest)

    class Pruner(Word2Vec):
        def prepare_vocab(self, **options):
            del self.raw_vocab["w1"]
            return super().prepare_vocab(**options)

    assert "w1" in Own(corpus_file=folder, **SMALL).wv
    assert "w1" not in Pruner(corpus_file=folder, **SMALL).wv


def keep_sevens(word, count, min_count):
    return RULE_KEEP if word.endswith("7") else RULE_DEFAULT


SETTINGS = [
    {},
    {"min_count": 1, "sg": 1, "hs": 1},
    {"min_count": 6, "unk_token": "<unk>"},
    {"max_final_vocab": 50, "trim_rule": keep_sevens},
    {"max_vocab_size": 200},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings))
def test_spilled_and_encoded_corpora_give_the_same_bits(text, lines, tmp_path, request, settings):
    settings = SMALL | settings
    expected = Word2Vec(corpus_file=text, **settings)
    assert expected.wv.index_to_key == Word2Vec(lines, **settings).wv.index_to_key
    request.getfixturevalue("small_runs")
    encoded = encode_corpus(text, tmp_path / "c.w2vcorpus")
    for given in (text, encoded, encoded.path):
        assert_same_model(Word2Vec(corpus_file=given, **settings), expected)


@pytest.mark.parametrize("workers", [1, 4])
def test_spilled_counts_are_exact(text, lines, small_runs, many_cores, monkeypatch, workers):
    added, add = [], external_count.ExternalCounter.add
    monkeypatch.setattr(
        external_count.ExternalCounter, "add", lambda *given: added.append(add(*given))
    )
    model = Word2Vec(workers=workers)
    model.build_vocab(corpus_file=text, keep_raw_vocab=True)
    assert len(added) > 3
    assert list(model.raw_vocab.items()) == list(Counter(chain(*lines)).items())
    assert model.raw_vocab["never seen"] == 0


def test_an_update_from_text_counts_as_one_from_lists(text, lines, small_runs):
    models = [Word2Vec([["w1", "new", 5, "", "a\nb"]] * 3, **SMALL) for _ in range(2)]
    models[0].build_vocab(lines, update=True)
    models[1].build_vocab(corpus_file=text, update=True)
    assert_same_model(*models)
    assert models[1].raw_vocab == {}


def test_pruning_a_long_line_is_gensims(random, write):
    path = str(write(" ".join(map(str, random.zipf(1.2, 45_000)))))
    models = [kind(max_vocab_size=3000) for kind in (Word2Vec, gensim.models.Word2Vec)]
    for model in models:
        model.scan_vocab(corpus_file=path)
    assert list(models[0].raw_vocab.items()) == list(models[1].raw_vocab.items())


def test_an_encoded_corpus_gives_tokens_counts_and_slices(folder, lines, tmp_path, small_runs):
    encoded = encode_corpus(folder, tmp_path / "c.w2vcorpus")
    words = list(chain(*lines))
    pickled = pickle.dumps(encoded)
    assert len(pickled) < 300
    copy = pickle.loads(pickled)
    assert (copy, copy.words, copy.sentences) == (encoded, len(words), len(lines))
    assert list(copy.tokens.items()) == list(Counter(words).items())
    tokens = list(copy.tokens.as_dict())
    assert [tokens[n % 2**31 - 2] for n in copy.ids(990, 2010).tolist()] == words[990:2010]

    for given in (folder, encoded):  # as the evaluation hands it to gensim
        write_corpus(os.fspath(given), "utf-8", tmp_path / "joined")
        assert list(gensim.models.word2vec.LineSentence(str(tmp_path / "joined"))) == lines

    encode_corpus(folder / "a.txt", encoded.path)
    with pytest.raises(ValueError, match="when it was pickled"):
        pickle.loads(pickled)


@pytest.mark.parametrize("age", [0, 0.06])
@pytest.mark.parametrize("change", ["edit", "add", "remove", "edit a copy"])
def test_a_changed_source_is_noticed(folder, tmp_path, change, age):
    time.sleep(age)
    path = encode_corpus(folder, tmp_path / "c.w2vcorpus").path
    if change == "edit a copy":
        folder = shutil.copytree(folder, tmp_path / "copy" / folder.name)
        path = shutil.copy(path, tmp_path / "copy")
        EncodedCorpus(path).check_source()
    file = folder / "a.txt"
    if change == "add":
        (folder / "z.txt").write_text("more")
    elif change == "remove":
        file.unlink()
    else:
        before = file.stat()
        file.write_bytes(file.read_bytes().replace(b"w1", b"w2"))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ValueError, match="out of date"):
        Word2Vec(corpus_file=path, **SMALL)
    encode_corpus(folder, path)
    assert_same_model(Word2Vec(corpus_file=path, **SMALL), Word2Vec(corpus_file=folder, **SMALL))


def test_a_touched_or_missing_source_is_no_change(text, tmp_path):
    expected, path = Word2Vec(corpus_file=text, **SMALL), tmp_path / "c.w2vcorpus"
    encode_corpus(text, path)
    written = path.stat().st_ino
    text.touch()
    encode_corpus(text, path).check_source()
    assert path.stat().st_ino == written
    text.unlink()
    assert_same_model(Word2Vec(corpus_file=path, **SMALL), expected)


def test_a_link_to_an_encoded_corpus_is_not_a_move(text, tmp_path):
    encoded, elsewhere = encode_corpus(text, text.with_suffix(".w2vcorpus")), tmp_path / "work"
    elsewhere.mkdir()
    (elsewhere / text.name).write_text("another text of the same name")
    (link := elsewhere / "link.w2vcorpus").symlink_to(encoded.path)
    EncodedCorpus(link).check_source()
    text.write_text("edited")
    with pytest.raises(ValueError, match="out of date"):
        EncodedCorpus(link).check_source()
    encode_corpus(text, link).check_source()
    EncodedCorpus(encoded.path).check_source()


def test_damage_anywhere_is_refused_and_mended(text, tmp_path, random, small_runs):
    path = tmp_path / "c.w2vcorpus"
    encode_corpus(text, path)
    whole = path.read_bytes()
    places = [0, 21, *range(len(whole) - 12, len(whole)), *random.integers(64, len(whole), 60)]
    flipped = [whole[:n] + bytes([whole[n] ^ 4]) + whole[n + 1 :] for n in places]
    for content in [b"", whole[:70], whole[:-1], whole + b"\n", whole[:99] + whole[107:], *flipped]:
        path.unlink()
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"c\.w2vcorpus.* (damaged|not an encoded|newer)"):
            Word2Vec(corpus_file=path, **SMALL)
    assert len(encode_corpus(text, path).ids())


def test_a_failed_encoding_keeps_the_old_file(text, tmp_path, write):
    path = tmp_path / "c.w2vcorpus"
    old = encode_corpus(text, path)
    with pytest.raises(UnicodeDecodeError):
        encode_corpus(write(b"\xff", "bad.txt"), path)
    with pytest.raises(ValueError, match=r"must end in \.w2vcorpus"):
        encode_corpus(text, text)
    with pytest.raises(ValueError, match="cannot be joined"):
        Word2Vec(corpus_file=[text, path])
    assert EncodedCorpus(path) == old


def test_an_empty_text_is_an_empty_corpus(write, tmp_path):
    with pytest.raises(RuntimeError, match="corpus is empty"):
        Word2Vec(corpus_file=encode_corpus(write("\n"), tmp_path / "c.w2vcorpus"))


def test_the_commands(folder, tmp_path, capsys):
    encoded, options = str(folder / "c.w2vcorpus"), ["--workers", "1", "--epochs", "1"]
    assert main(["encode", str(folder), encoded]) == 0
    assert main(["train", encoded, str(tmp_path / "1.bin"), *options]) == 0
    assert (
        main(["train", f"{folder}/a*", f"{folder}/[bc]*", str(tmp_path / "2.bin"), *options]) == 0
    )
    assert (tmp_path / "1.bin").read_bytes() == (tmp_path / "2.bin").read_bytes()

    before = (folder / "b.txt").read_bytes()
    assert main(["train", *(str(folder / n) for n in ("a.txt", "c?#.txt", "b.txt"))]) == 1
    assert main(["train", str(folder), str(folder / "b.txt")]) == 1
    assert (folder / "b.txt").read_bytes() == before
