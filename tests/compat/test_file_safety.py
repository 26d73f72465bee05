"""Files stay whole under pipes, links, kills, other writers and `cp`."""

import errno
import io
import multiprocessing
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from builders import On, as_text, keyed, small_model

from w2vbench import KeyedVectors, StarSpace, encode_corpus
from w2vbench.callbacks import Checkpoint
from w2vbench.io import safetensors_file

FORMATS = {
    "text": (KeyedVectors.save_word2vec_format, KeyedVectors.load_word2vec_format),
    "safetensors": (KeyedVectors.save_safetensors, KeyedVectors.load_safetensors),
    "gensim": (lambda kv, path: kv.save(path, sep_limit=10), KeyedVectors.load),
}
each_format = pytest.mark.parametrize(("save", "load"), FORMATS.values(), ids=FORMATS)


def version(number, count=50):
    """Return vectors whose keys, values and second array all tell which version they are."""
    vectors = keyed({f"{number}-{row}": [number] * 8 for row in range(count)})
    vectors.extra = np.full(100, number)
    return vectors


def version_of(vectors):
    numbers = {int(key.partition("-")[0]) for key in vectors.index_to_key}
    (number,) = numbers | {*vectors.vectors.flat, *getattr(vectors, "extra", ())}
    return number


@each_format
def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path, save, load):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=save, args=[version(1), pipe], daemon=True)
    writer.start()
    assert version_of(load(pipe)) == 1
    writer.join()
    assert [stat.S_ISFIFO(path.stat().st_mode) for path in tmp_path.iterdir()] == [True]


@pytest.mark.parametrize("target", ["text", "safetensors", "gensim"])
def test_a_redirected_standard_output_is_added_to(write, target):
    source, log = write("1 2\na 1 2\n"), write("old\n", "log")
    command = [sys.executable, "-m", "w2vbench", "convert", source, "/dev/stdout", "--to", target]
    with log.open("ab") as output:
        subprocess.run(command, stdout=output, check=True)
        assert os.fstat(output.fileno()).st_ino == log.stat().st_ino
    old, _, new = log.read_bytes().partition(b"\n")
    assert (old, FORMATS[target][1](io.BytesIO(new))["a"].tolist()) == (b"old", [1, 2])


@each_format
def test_a_write_protected_file_stays(tmp_path, save, load):
    save(version(1), path := tmp_path / "v")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="write-protected"):
        save(version(2), path)
    assert version_of(load(path)) == 1
    assert not list(tmp_path.glob(".*"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
@each_format
def test_the_owner_stays(tmp_path, save, load):
    save(version(1), path := tmp_path / "v")
    os.chown(path, 1234, 5678)
    save(version(2), path)
    assert (path.stat().st_uid, path.stat().st_gid, version_of(load(path))) == (1234, 5678, 2)


@each_format
def test_a_link_may_lead_to_another_disk(tmp_path, save, load):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as disk:
        (link := tmp_path / "v").symlink_to(Path(disk, "real"))
        for number in (1, 2):
            save(version(number), link)
            assert (version_of(load(link)), os.listdir(disk)) == (number, ["real"])
    assert not list(tmp_path.glob(".*"))


def test_a_file_that_is_a_mount_point_is_written_in_place(tmp_path, monkeypatch):
    def busy(*paths):
        raise OSError(errno.EBUSY, "busy")

    version(1).save_safetensors(path := tmp_path / "v")
    monkeypatch.setattr(os, "replace", busy)
    version(2).save_safetensors(path)
    assert (version_of(KeyedVectors.load_safetensors(path)), os.listdir(tmp_path)) == (2, ["v"])


def test_appending_does_not_copy_the_file(tmp_path):
    version(1).save_word2vec_format(path := tmp_path / "v", total_vec=100)
    before = path.stat().st_ino
    version(2).save_word2vec_format(path, write_header=False, append=True)
    assert (path.stat().st_ino, len(KeyedVectors.load_word2vec_format(path))) == (before, 100)
    whole = path.read_bytes()
    with pytest.raises(ValueError, match="not finite"):
        keyed({"a": [np.nan]}).save_word2vec_format(path, append=True)
    assert path.read_bytes() == whole


def save_and_die(path, renames):
    def replace(*paths, left=iter(range(renames)), real=os.replace):  # noqa: B008
        if next(left, None) is None:
            os._exit(9)
        real(*paths)

    os.replace = replace
    version(2).save(path, sep_limit=10)


@pytest.mark.parametrize("name", ["v", "v.gz"])
@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_kill_between_renames_leaves_a_model_that_loads(tmp_path, name, renames):
    version(1).save(path := tmp_path / name, sep_limit=10)
    child = multiprocessing.get_context("fork").Process(target=save_and_die, args=[path, renames])
    child.start()
    child.join()
    assert child.exitcode == 9
    assert version_of(KeyedVectors.load(path)) == (2 if renames else 1)
    version(3).save(path, sep_limit=10)
    assert version_of(KeyedVectors.load(path)) == 3


def keep_saving(save, path, number):
    for _ in range(60):
        save(version(number), path)


@each_format
def test_two_writers_and_a_reader_only_ever_meet_whole_versions(tmp_path, save, load):
    save(version(1), path := tmp_path / "v")
    fork = multiprocessing.get_context("fork")
    writers = [fork.Process(target=keep_saving, args=[save, path, number]) for number in (1, 2)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert version_of(load(path)) in (1, 2)
    assert version_of(load(path)) in (1, 2)
    assert [writer.exitcode for writer in writers] == [0, 0]
    assert not list(tmp_path.glob(".*"))


@each_format
@pytest.mark.parametrize("count", [5, 5000])
def test_loaded_vectors_outlast_a_copy_over_their_file(tmp_path, save, load, count):
    for folder, vectors in {"old": version(1, 5000), "new": version(2, count)}.items():
        (tmp_path / folder).mkdir()
        save(vectors, tmp_path / folder / "v")
    loaded = load(tmp_path / "old/v")
    shutil.copytree(tmp_path / "new", tmp_path / "old", dirs_exist_ok=True)
    assert version_of(loaded) == 1


def test_a_copy_over_a_file_that_is_being_read_is_an_error(tmp_path, monkeypatch):
    version(1).save_safetensors(path := tmp_path / "v")
    version(2).save_safetensors(tmp_path / "new")
    os.utime(path, (0, 0))

    def read_array(*arguments, real=safetensors_file.read_array):
        array = real(*arguments)
        shutil.copyfile(tmp_path / "new", path)
        return array

    monkeypatch.setattr(safetensors_file, "read_array", read_array)
    with pytest.raises(OSError, match="v was overwritten while it was being read"):
        KeyedVectors.load_safetensors(path)


@pytest.mark.parametrize("size", [3, 60, 600])
@pytest.mark.parametrize("is_settled", [False, True])
def test_an_encoded_corpus_never_gives_foreign_ids(sentences, write, tmp_path, size, is_settled):
    corpus = encode_corpus(write(as_text(sentences)), tmp_path / "a.w2vcorpus")
    other = encode_corpus(write("x y z z z y\n" * size, "other.txt"), tmp_path / "b.w2vcorpus")
    threading.Event().wait(0.06 * is_settled)  # only then are its checks remembered
    copy = On(epoch_end=lambda model: shutil.copyfile(other, corpus))
    with pytest.raises(ValueError, match=r"a\.w2vcorpus .*overwritten while in use"):
        small_model(corpus_file=corpus, callbacks=[copy])


def test_an_encoded_corpus_outlasts_a_rename_over_its_file(sentences, write, tmp_path):
    corpus = encode_corpus(write(as_text(sentences)), tmp_path / "a.w2vcorpus")
    ids = corpus.ids()
    encode_corpus(write("x y", "other.txt"), corpus.path)
    np.testing.assert_array_equal(corpus.ids(), ids)


@each_format
def test_open_files_are_read_and_left_open(tmp_path, save, load):
    save(version(1), buffer := io.BytesIO())
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("v", buffer.getvalue())
    with zipfile.ZipFile(tmp_path / "all.zip").open("v") as member:
        assert (version_of(load(member)), member.closed) == (1, False)


def test_open_text_files_are_read():
    vectors = KeyedVectors.load_word2vec_format(io.StringIO("a 1 0\nb 1 1\nc 0 1\n"))
    assert vectors.evaluate_word_pairs(io.StringIO("a b 5\na c 1\n"))[0][0] == pytest.approx(1)
    assert StarSpace.load_tsv(io.StringIO("a\t1\t0\n__label__x\t1\t1\n")).labels == ["x"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_bad_byte_from_a_pipe_is_named_by_its_line(tmp_path, encoding, end):
    def feed():
        text = (f"__label__a café{end}" * 9000).encode(encoding)
        with suppress(BrokenPipeError):
            pipe.write_bytes(text + b"\x00\xdc\xff" + text)

    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=feed, daemon=True).start()
    with pytest.raises(UnicodeDecodeError, match="pipe, line 9001: not UTF"):
        StarSpace().train(pipe, encoding=encoding)


def test_a_safetensors_name_never_holds_another_format(tmp_path):
    for save in (version(1).save, version(1).save_word2vec_format, Checkpoint):
        with pytest.raises(ValueError, match="save_safetensors"):
            save(tmp_path / "x.safetensors")
    assert not os.listdir(tmp_path)
