import gzip
from itertools import pairwise

import numpy as np
import pytest
from builders import as_text, zipf_sentences

from w2vbench._encode import TokenInterner
from w2vbench.corpus import text_shards
from w2vbench.corpus.text import TextSource

pytest.importorskip("distributed")

from w2vbench.backends.dask import shards


def ids_of(sources):
    interner = TokenInterner()
    blocks = [ids for source in sources for ids in source._id_blocks(interner, 1)]
    return np.concatenate([np.empty(0, np.uint32), *blocks]).tolist(), interner.tokens


def flat(replicas):
    return [shard for replica in replicas for shard in replica]


@pytest.mark.parametrize("seed", range(30))
def test_shards_hold_the_text_and_its_sentences(write, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(text_shards, "SHARD_BYTES", int(random.integers(20, 400)))
    monkeypatch.setattr(text_shards, "BLOCK_CHARACTERS", int(random.integers(5, 100)))
    monkeypatch.setattr(text_shards, "LONGEST_WHOLE_LINE", int(random.integers(2, 40)))
    parts = ["a", "word", "é", "日本語", "x" * 50, " ", " ", " ", "\t", "\u00a0", "\u3000"]
    parts += [["\n", "\r\n", "\r", " \n ", "\n\n", " "][seed % 6]]
    paths = []
    for number in range(random.integers(1, 5)):
        content = "\ufeff" * (seed % 2) + "".join(random.choice(parts, random.integers(0, 400)))
        if random.random() < 0.2:
            paths.append(write(gzip.compress(content.encode()), f"{number}.gz"))
        else:
            paths.append(write(content, f"{number}.txt"))
    source = TextSource(tuple(map(str, paths)))
    assert ids_of(flat(text_shards.split_text(source, int(random.integers(1, 6))))) == ids_of(
        [source]
    )


@pytest.mark.parametrize("files", [1, 40])
def test_replicas_get_equal_shares(write, random, files):
    content = as_text(zipf_sentences(random, 4000 // files))
    source = TextSource(tuple(str(write(content, f"{n}.txt")) for n in range(files)))
    sizes = [len(ids_of(replica)[0]) for replica in text_shards.split_text(source, 4)]
    assert max(sizes) < 1.1 * min(sizes)


def test_one_giant_line_is_shared(write):
    source = TextSource((str(write("some words " * 100_000)),))
    sizes = [len(ids_of(replica)[0]) for replica in text_shards.split_text(source, 2)]
    assert sizes == pytest.approx([100_000, 100_000], abs=5)


def test_other_encodings_are_read_whole(write, sentences):
    source = TextSource((str(write(as_text(sentences).encode("utf-16"))),), "utf-16")
    assert ids_of(flat(text_shards.split_text(source, 3))) == ids_of([source])


def test_bad_bytes_are_named_by_their_line_in_the_file(write):
    path = write(b"good line\n" * 900 + b"caf\xe9\n" + b"good line\n" * 99)
    with pytest.raises(UnicodeDecodeError, match=r"file\.txt, line 901"):
        ids_of(text_shards.split_text(TextSource((str(path),)), 2)[1])


def test_a_worker_refuses_another_file_than_the_clients(write):
    replicas = text_shards.split_text(TextSource((str(write("a b\n" * 100)),)), 2)
    write("a b\n" * 90)
    with pytest.raises(ValueError, match="360 bytes on a worker, but had 400"):
        ids_of(replicas[0])


@pytest.mark.parametrize("seed", range(10))
def test_pieces_hold_each_id_once_and_start_with_a_sentence(seed):
    random = np.random.default_rng(seed)
    size = 20_000
    is_start = random.random(size) < [0.2, 0.01, 0][seed % 3]
    ids = np.arange(size, dtype=np.uint32) | is_start.astype(np.uint32) << 31
    cuts = [0, *np.sort(random.random(8)), 1]
    pieces = [shards.cut_piece(ids, shares=[span]) for span in pairwise(cuts)]
    np.testing.assert_array_equal(np.concatenate(pieces), ids)
    assert all(piece[0] >> 31 for piece in pieces[1:] if len(piece)) == is_start.any()
