import copy
import json
import os
import pickle
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from glob import glob

import gensim.models
import numpy as np
import pytest
from builders import assert_same_model, keyed, small_model, twins
from gensim.test.utils import datapath
from safetensors.numpy import load_file, save_file

from w2vbench import KeyedVectors, Word2Vec

OLD_MODELS = [
    *glob(datapath("old_w2v_models/w2v_[123]*.mdl")),
    *map(
        datapath,
        ["word2vec_old", "word2vec_old_sep", "word2vec_3.3", "model-from-gensim-3.8.0.w2v"],
    ),
]


class Note:
    pass


class Custom(Word2Vec):
    pass


class Prints:
    def __reduce__(self):
        return print, ("it ran",)


@pytest.fixture
def model(sentences):
    return small_model(sentences, hs=1)


@contextmanager
def small_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["m", "m.gz"])
@pytest.mark.parametrize("sep_limit", [1, 10**7])
def test_a_saved_model_trains_on_as_if_it_had_stayed(model, sentences, tmp_path, name, sep_limit):
    model.save(tmp_path / name, sep_limit=max(sep_limit, 100))
    copies = [
        Word2Vec.load(tmp_path / name),
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
    ]
    for each in (model, *copies):
        each.train(sentences, total_examples=60, epochs=1)
        assert (type(each), type(each.wv)) == (Word2Vec, KeyedVectors)
        assert_same_model(each, model)


@pytest.mark.parametrize("name", ["m", "m.gz"])
def test_plain_gensim_opens_our_files_and_we_open_its(model, tmp_path, name):
    model.save(tmp_path / name, sep_limit=100)
    with (tmp_path / "kv").open("wb") as file:
        model.wv.save(file)
    code = (
        "import sys; sys.modules['w2vbench'] = None; from gensim.models import *; "
        f"m = Word2Vec.load('{name}'); "
        "assert (m.wv.vectors == KeyedVectors.load('kv').vectors).all(); "
        f"m.wv.vectors += 1; m.save('{name}', sep_limit=100)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(Word2Vec.load(tmp_path / name).wv.vectors, model.wv.vectors + 1)


@pytest.mark.parametrize(
    "path", [*OLD_MODELS, datapath("old_keyedvectors_320.dat")], ids=os.path.basename
)
def test_old_files_open_as_ours(path):
    ours, theirs = (
        getattr(m, "wv", m) for m in (KeyedVectors.load(path), gensim.utils.SaveLoad.load(path))
    )
    assert type(ours) is KeyedVectors
    assert ours.key_to_index == theirs.key_to_index
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)


def test_fasttext_and_doc2vec_stay_gensims(sentences, tmp_path):
    documents = [gensim.models.doc2vec.TaggedDocument(s, [n]) for n, s in enumerate(sentences)]
    for theirs in (gensim.models.FastText(sentences, bucket=50), gensim.models.Doc2Vec(documents)):
        theirs.save(str(tmp_path / "m"))
        loaded = Word2Vec.load(tmp_path / "m")
        assert (type(loaded), type(loaded.wv)) == (type(theirs), type(theirs.wv))
        np.testing.assert_array_equal(loaded.wv["river"], theirs.wv["river"])


def test_mapped_vectors_are_queried_in_place_and_can_be_saved_over_their_file(random, tmp_path):
    vectors, _ = twins(random, 100, 20)
    vectors.save(path := tmp_path / "kv", sep_limit=1000)
    mapped = KeyedVectors.load(path, mmap="r")
    mapped.save(path, sep_limit=1000)
    mapped.save(tmp_path / "whole")
    assert isinstance(mapped.vectors, np.memmap)
    for each in (mapped, KeyedVectors.load(path), KeyedVectors.load(tmp_path / "whole")):
        assert each.most_similar("w1") == vectors.most_similar("w1")


@pytest.mark.parametrize(
    "save",
    [
        lambda model, path: model.save(path),
        lambda model, path: model.save(path, sep_limit=100),
        lambda model, path: model.wv.save_safetensors(path),
        lambda model, path: model.wv.save_word2vec_format(path, f"{path}.counts"),
        lambda model, path: model.wv.save_word2vec_format(path, binary=True, append=True),
    ],
)
def test_a_failed_write_leaves_the_old_files(model, sentences, tmp_path, save):
    save(small_model(sentences[:1], vector_size=20), tmp_path / "m")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with small_disk(), pytest.raises(OSError):  # noqa: PT011
        save(model, tmp_path / "m")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_saving_keeps_links_and_permissions(model, write, tmp_path):
    write("old", "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    model.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640
    assert_same_model(Word2Vec.load(tmp_path / "real"), model)


@pytest.mark.parametrize("first_by", [Word2Vec, gensim.models.Word2Vec])
def test_a_mixed_set_of_files_is_refused(model, sentences, tmp_path, first_by):
    first_by(sentences, vector_size=16).save(str(tmp_path / "a"), sep_limit=100)
    model.save(tmp_path / "b", sep_limit=100)
    shutil.copy(tmp_path / "b.syn1neg.npy", tmp_path / "a.syn1neg.npy")
    with pytest.raises(ValueError, match=r"a\.syn1neg\.npy.*different saves"):
        Word2Vec.load(tmp_path / "a")


class TestUntrustedPickles:
    def test_code_is_not_run(self, write, capsys):
        with pytest.raises(pickle.UnpicklingError, match=r"file\.txt.*builtins\.print"):
            KeyedVectors.load(write(pickle.dumps(Prints())))
        assert not capsys.readouterr().out

    def test_nor_from_side_files(self, tmp_path, write, capsys):
        vectors = keyed({"a": [1]}, gensim.models.KeyedVectors)
        np.save(tmp_path / "kv.extra.npy", np.array([Prints()]))
        write(pickle.dumps(Prints()), "kv.other.npy")
        for listed in ({"__numpys": ["extra"]}, {"__scipys": ["other"]}, {"__numpys": ["/../x"]}):
            vars(vectors).update({"__numpys": [], "__scipys": []} | listed)
            with pytest.raises(ValueError, match="kv"):
                KeyedVectors.load(write(pickle.dumps(vectors), "kv"))
        assert not capsys.readouterr().out

    def test_own_classes_need_the_opt_in_that_the_error_names(self, model, sentences, tmp_path):
        model.comment = Note()
        model.save(tmp_path / "m")
        with pytest.raises(pickle.UnpicklingError, match=r"allow=\[Note\]"):
            Word2Vec.load(tmp_path / "m")
        assert type(Word2Vec.load(tmp_path / "m", allow=[Note]).comment) is Note
        Custom(sentences).save(tmp_path / "m")
        assert type(Custom.load(tmp_path / "m")) is Custom

    @pytest.mark.parametrize(
        "damage",
        [
            lambda m: setattr(m.wv, "vectors", m.wv.vectors[:5]),
            lambda m: setattr(m.wv, "vectors", m.wv.vectors.astype(object)),
            lambda m: m.wv.key_to_index.update(the=99),
            lambda m: setattr(m, "syn1neg", m.syn1neg.astype(str)),
            lambda m: m.wv.expandos["point"][0].fill(99),
        ],
    )
    def test_parts_that_do_not_fit_are_refused(self, model, tmp_path, damage):
        damage(model)
        with pytest.raises(ValueError, match=r"vectors|syn1neg|tree"):
            model.save(tmp_path / "m")
        gensim.models.Word2Vec.save(model, str(tmp_path / "m"))
        with pytest.raises(ValueError, match="m: the saved model is damaged"):
            Word2Vec.load(tmp_path / "m")

    def test_other_files_are_named(self, model, write):
        for content in ["2 1\na 1\n", pickle.dumps(model)[:200], pickle.dumps([1])]:
            with pytest.raises((pickle.UnpicklingError, ValueError), match=r"file\.txt"):
                KeyedVectors.load(write(content))


class TestSafetensors:
    @pytest.mark.parametrize("mmap", ["c", "r", None])
    @pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
    def test_keys_and_vectors_come_back(self, tmp_path, mmap, dtype):
        keys = ["a b", "", "\n\0", "\ud800", "😀", "7", 7, -(2**70), np.int32(3), np.str_("x")]
        vectors = keyed({key: [n, 0.1] for n, key in enumerate(keys)}, dtype=dtype)
        vectors.save_safetensors(tmp_path / "a")
        loaded = KeyedVectors.load_safetensors(tmp_path / "a", mmap)
        assert loaded.key_to_index == vectors.key_to_index
        assert (loaded.vectors.dtype, loaded.vectors.tobytes()) == (
            dtype,
            vectors.vectors.tobytes(),
        )
        assert isinstance(loaded.vectors, np.memmap) == (mmap is not None)

    def test_attributes_come_back_and_changes_stay_out_of_the_file(self, model, tmp_path):
        model.wv.set_vecattr("river", "tag", "noun")
        model.wv.save_safetensors(tmp_path / "a")
        KeyedVectors.load_safetensors(tmp_path / "a")["river"] = np.zeros(16)
        loaded = KeyedVectors.load_safetensors(tmp_path / "a")
        np.testing.assert_array_equal(loaded.vectors, model.wv.vectors)
        assert loaded.expandos.keys() == {"count", "sample_int", "code", "point", "tag"}
        for name, values in model.wv.expandos.items():
            assert list(map(repr, loaded.expandos[name])) == list(map(repr, values))

    def test_empty_and_free_rows(self, tmp_path):
        for count in (0, 2):
            KeyedVectors(3, count).save_safetensors(tmp_path / "a")
            loaded = KeyedVectors.load_safetensors(tmp_path / "a")
            assert (loaded.vectors.shape, loaded.key_to_index, loaded.next_index) == (
                (count, 3),
                {},
                0,
            )

    def test_version_1_as_documented(self, tmp_path):
        tensors = {
            "vectors": np.float32([[1, 2], [3, 4]]),
            "keys": np.frombuffer(b'["a", 5]', np.uint8),
            "numbers/count": np.array([9, 8]),
            "json/tag": np.frombuffer(b'["x", null]', np.uint8),
            "arrays/code": np.uint8([0, 1, 1]),
            "ends/code": np.array([1, 3]),
        }
        save_file(tensors, tmp_path / "a", {"format": "w2vbench.KeyedVectors", "version": "1"})
        loaded = KeyedVectors.load_safetensors(tmp_path / "a")
        assert (loaded[5].tolist(), loaded.get_vecattr(5, "code").tolist()) == ([3, 4], [1, 1])
        assert (loaded.get_vecattr("a", "count"), loaded.get_vecattr("a", "tag")) == (9, "x")

    @pytest.mark.parametrize(
        ("keys", "version", "cause"),
        [
            (["a", "b"], "2", "newer"),
            (["a"], "1", "differ"),
            (["a", "a"], "1", "twice"),
            ([[1], 2], "1", "key"),
        ],
    )
    def test_damage_is_named(self, tmp_path, keys, version, cause):
        keyed({"a": [1], "b": [2]}).save_safetensors(path := tmp_path / "a.safetensors")
        tensors = load_file(path) | {"keys": np.frombuffer(json.dumps(keys).encode(), np.uint8)}
        save_file(tensors, path, {"format": "w2vbench.KeyedVectors", "version": version})
        with pytest.raises(ValueError, match=rf"a\.safetensors.*{cause}"):
            KeyedVectors.load_safetensors(path)
        os.truncate(path, path.stat().st_size - 1)
        with pytest.raises(ValueError, match=r"a\.safetensors: not a whole"):
            KeyedVectors.load_safetensors(path)


def test_a_model_with_a_key_added_by_hand_loads_and_trains(model, tmp_path):
    model.sample = 0.1
    model.wv["<unk>"] = np.ones(16)
    model.save(tmp_path / "m")
    loaded = Word2Vec.load(tmp_path / "m")
    assert loaded.train([["<unk>", "<unk>"]], total_examples=1, epochs=1) == (2, 2)
    assert (loaded.wv["<unk>"] != 1).any()


def test_reduced_vectors_load_but_reach_no_kernel(model, sentences, tmp_path):
    model.wv.vectors = model.wv.vectors[:, :2].copy()
    model.save(tmp_path / "m")
    loaded = Word2Vec.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.wv.vectors, model.wv.vectors)
    with pytest.raises(ValueError, match="do not fit"):
        loaded.train(sentences, total_examples=60, epochs=1)
    with pytest.raises(ValueError, match=r"do not fit a \(12, 2\) model"):
        loaded.score(sentences)


@pytest.mark.parametrize("order", "CF")
def test_large_vectors_go_through_side_files(random, tmp_path, monkeypatch, order):
    monkeypatch.setattr("w2vbench.io.raw_arrays.BYTES_PER_READ", 1000)
    vectors, theirs = twins(random, 101, 21)
    vectors.extra = np.arange(5000)
    vectors.save(tmp_path / "kv", sep_limit=1000)
    assert len(list(tmp_path.iterdir())) == 3
    theirs.save(str(tmp_path / "theirs"), sep_limit=1000)
    np.save(tmp_path / "theirs.vectors.npy", np.asarray(theirs.vectors, order=order))
    for kind in (KeyedVectors, gensim.models.KeyedVectors):
        np.testing.assert_array_equal(kind.load(str(tmp_path / "kv")).extra, vectors.extra)
        for name in ("kv", "theirs"):
            loaded = kind.load(str(tmp_path / name)).vectors
            assert type(loaded) is np.ndarray
            np.testing.assert_array_equal(loaded, vectors.vectors)
    os.truncate(tmp_path / "theirs.vectors.npy", 5000)
    with pytest.raises(ValueError, match=r"theirs\.vectors\.npy: not a whole array"):
        KeyedVectors.load(tmp_path / "theirs")


@pytest.mark.parametrize("old_limit", [1000, 10**6], ids=["over a set", "over one file"])
def test_files_are_on_disk_before_one_replaces_another(random, tmp_path, monkeypatch, old_limit):
    monkeypatch.setattr("w2vbench.io.atomic.SLOW_TO_FREE", 1)
    vectors, _ = twins(random, 100, 20)
    vectors.save(tmp_path / "kv", sep_limit=old_limit)
    old, flushed = {file.name: file.stat().st_ino for file in tmp_path.iterdir()}, set()

    def fsync(descriptor):
        assert {name: (tmp_path / name).stat().st_ino for name in old} == old
        flushed.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    vectors.save(tmp_path / "kv", sep_limit=1000)
    assert flushed == {file.stat().st_ino for file in tmp_path.iterdir()} != set(old.values())
