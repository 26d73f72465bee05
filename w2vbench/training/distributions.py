"""What follows from word counts: subsampling, the noise distribution and the softmax tree."""

from heapq import heapify, heappop, heappush
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Integers


def keep_probabilities(counts: Integers, sample: float) -> NDArray[np.float64]:
    """Return each word's chance to survive subsampling.

    `sample` is a share of the corpus if below 1, else a count; 0 keeps everything.
    """
    if not sample:
        return np.ones(len(counts))
    threshold = sample * counts.sum() if sample < 1 else int(sample * (3 + np.sqrt(5)) / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        chances = (np.sqrt(counts / threshold) + 1) * (threshold / counts)
    return np.fmin(chances, 1.0)


def cumulative_noise(counts: Integers, exponent: float, total: int) -> NDArray[np.uint32]:
    """Return the running sum of `counts ** exponent`, scaled to end at `total`."""
    seen = counts > 0
    if not seen.any():
        return np.zeros(len(counts), np.uint32)
    # Relative to the heaviest word, so that no exponent overflows.
    heaviest = counts[seen].max() if exponent > 0 else counts[seen].min()
    weights = np.full(len(counts), float(exponent == 0))
    weights[seen] = (counts[seen] / heaviest) ** float(exponent)
    running = np.cumsum(weights)
    return np.rint(running / running[-1] * total).astype(np.uint32)


def huffman_paths(counts: Integers) -> tuple[list[NDArray[np.uint32]], list[NDArray[np.uint8]]]:
    """Return, for each word, the inner nodes from the root to it and its code bit at each.

    Inner nodes are numbered as they are made, so the root is `len(counts) - 2`.
    """
    size = len(counts)
    parents, codes = _huffman_parents(counts)
    levels = []  # for each step towards the root: the words still climbing, and where they are
    words = current = np.arange(size)
    while (climbing := parents[current] >= 0).any():
        words, current = words[climbing], current[climbing]
        levels.append((words, current))
        current = parents[current]
    depths = np.zeros(size, np.int64)
    for words, _ in levels:
        depths[words] += 1
    ends = np.cumsum(depths)
    path_nodes, path_codes = np.empty(depths.sum(), np.uint32), np.empty(depths.sum(), np.uint8)
    for height, (words, current) in enumerate(levels, 1):
        path_nodes[ends[words] - height] = parents[current] - size
        path_codes[ends[words] - height] = codes[current]
    spans = list(map(slice, (ends - depths).tolist(), ends.tolist()))
    return [path_nodes[span] for span in spans], [path_codes[span] for span in spans]


def graft_paths(nodes: list[Any], codes: list[Any], counts: Integers) -> None:
    """Give a path to each word that has none, and keep every old node and its codes.

    A new word shares the leaf of a word whose path was the shortest for its count. That word's
    path grows by the one new node, and no other word's probability changes.
    """
    has_path = np.array([isinstance(path, np.ndarray) for path in nodes])
    placed, waiting = np.flatnonzero(has_path), np.flatnonzero(~has_path)
    waiting = waiting[np.argsort(-counts[waiting], kind="stable")]
    while len(waiting):
        depths = np.array([len(nodes[word]) for word in placed])
        guests, waiting = np.split(waiting, [len(placed)])
        hosts = np.argsort(np.log2(counts[placed] + 1) + depths, kind="stable")[: len(guests)]
        hosts = placed[hosts[np.argsort(depths[hosts], kind="stable")]]
        for node, (host, guest) in enumerate(zip(hosts, guests, strict=True), len(placed) - 1):
            nodes[host] = nodes[guest] = np.append(nodes[host], np.uint32(node))
            codes[host], codes[guest] = (np.append(codes[host], np.uint8(code)) for code in (0, 1))
        placed = np.concatenate([placed, guests])


class _Subtree(float):
    """The weight of a subtree, with its root's number. It compares by the weight alone."""

    __slots__ = ("node",)
    node: int


def _huffman_parents(counts: Integers) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Return each node's parent and code bit, from joining the two lightest trees repeatedly.

    The heap breaks ties between equal counts, which gives gensim's tree. Other ways to break them
    move similarity scores on a small text by up to 0.03.
    """
    size = len(counts)
    heap = list(map(_Subtree, counts.tolist()))
    for node, leaf in enumerate(heap):
        leaf.node = node
    heapify(heap)
    children: list[int] = []
    for node in range(size, 2 * size - 1):
        left, right = heappop(heap), heappop(heap)
        children += left.node, right.node
        joined = _Subtree(left + right)
        joined.node = node
        heappush(heap, joined)
    parents = np.full(len(children) + len(heap), -1)
    codes = np.zeros(len(parents), np.uint8)
    parents[children] = size + np.arange(len(children)) // 2
    codes[children[1::2]] = 1
    return parents, codes
