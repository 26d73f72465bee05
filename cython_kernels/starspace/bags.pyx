"""StarSpace's work on bags that needs no SIMD: renumbering, n-grams, and lists of pairs."""
import numpy as np

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from pairs cimport PARTS, Pair, Span, label_pair, pair_count
from rng cimport random_at

SIDE_PARTS = PARTS


def translate(const uint32_t[::1] ids, const int64_t[::1] starts, const int32_t[::1] new_ids):
    """Replace each id by `new_ids[id]`, or drop it if that is negative. Return ids and starts."""
    found = np.empty(len(ids), np.uint32)
    cdef uint32_t[::1] out = found
    cdef int64_t[::1] firsts = np.zeros(len(starts), np.int64)
    cdef Py_ssize_t bag, i, count = 0
    check_starts(starts, len(ids))
    with nogil:
        for bag in range(starts.shape[0] - 1):
            for i in range(starts[bag], starts[bag + 1]):
                if ids[i] >= new_ids.shape[0]:
                    raise IndexError("an id has no translation")
                out[count] = new_ids[ids[i]]
                count += new_ids[ids[i]] >= 0
            firsts[bag + 1] = count
    return found[:count], np.asarray(firsts)


cdef check_starts(const int64_t[::1] starts, Py_ssize_t size):
    cdef Py_ssize_t bag
    for bag in range(starts.shape[0] - 1):
        if not 0 <= starts[bag] <= starts[bag + 1] <= size:
            raise IndexError("a bag is out of range")


def starting_with(list tokens, str prefix):
    """Return a mask of the tokens that are text and have the prefix."""
    cdef uint8_t[::1] marks = np.zeros(len(tokens), np.uint8)
    cdef Py_ssize_t i
    for i in range(marks.shape[0]):
        marks[i] = type(tokens[i]) is str and (<str>tokens[i]).startswith(prefix)
    return np.asarray(marks).view(bool)


cdef bytes bytes_of(token):
    return str(token).encode("utf-8", "surrogatepass")


def token_hashes(list tokens):
    """Return the original StarSpace's token hashes: FNV-1a, with bytes and result sign-extended."""
    cdef uint64_t[::1] hashes = np.empty(len(tokens), np.uint64)
    cdef Py_ssize_t i
    cdef uint32_t value
    cdef uint8_t byte
    for i in range(len(tokens)):
        value = 2166136261U
        for byte in bytes_of(tokens[i]):
            value = (value ^ <uint32_t><int8_t>byte) * 16777619U
        hashes[i] = <uint64_t><int32_t>value
    return np.asarray(hashes)


def token_keys(list tokens, uint64_t seed):
    """Return a well-mixed 64-bit hash of each text or integer, the same in every process."""
    cdef uint64_t[::1] keys = np.empty(len(tokens), np.uint64)
    cdef Py_ssize_t i
    cdef uint64_t value
    cdef uint8_t byte
    for i in range(len(tokens)):
        value = random_at(seed, isinstance(tokens[i], str))
        for byte in bytes_of(tokens[i]):
            value = random_at(value, byte)
        keys[i] = value
    return np.asarray(keys)


def ngram_buckets(
    const uint64_t[::1] hashes, const int64_t[::1] starts, Py_ssize_t longest, uint64_t buckets
):
    """Return the buckets of each bag's n-grams of 2 to `longest` tokens, and the bags' starts."""
    cdef Py_ssize_t bag, i, k, size, count = 0
    cdef uint64_t value
    cdef int64_t[::1] firsts = np.zeros(len(starts), np.int64)
    if not 0 < buckets <= 1ULL << 32 or longest < 1:
        raise ValueError("the n-grams need a size and buckets")
    check_starts(starts, len(hashes))
    for bag in range(starts.shape[0] - 1):
        size = starts[bag + 1] - starts[bag]
        k = max(min(longest, size) - 1, 0)
        firsts[bag + 1] = firsts[bag] + k * size - k * (k + 1) // 2
    cdef uint32_t[::1] found = np.empty(np.max(firsts, initial=0), np.uint32)
    with nogil:
        for bag in range(starts.shape[0] - 1):
            for i in range(starts[bag], starts[bag + 1]):
                value = hashes[i]
                for k in range(i + 1, min(i + longest, starts[bag + 1])):
                    value = value * 116049371 + hashes[k]
                    found[count] = value % buckets
                    count += 1
    return np.asarray(found), np.asarray(firsts)


def pair_counts(int kind, const int64_t[::1] label_starts):
    """Return how many pairs each example has."""
    cdef int64_t[::1] counts = np.empty(len(label_starts) - 1, np.int64)
    cdef Py_ssize_t i
    for i in range(counts.shape[0]):
        counts[i] = pair_count(kind, label_starts[i + 1] - label_starts[i])
    return np.asarray(counts)


def list_pairs(
    int kind, const int64_t[::1] label_starts, const int64_t[::1] examples,
    const int64_t[::1] choices,
):
    """Return pair `choices[n]` of each `examples[n]`, as (n, 2, SIDE_PARTS, 2) spans of bags."""
    cdef int64_t[:, :, :, ::1] pairs = np.empty((len(examples), 2, PARTS, 2), np.int64)
    cdef Py_ssize_t i
    cdef Span labels
    for i in range(examples.shape[0]):
        if i >= choices.shape[0] or not 0 <= examples[i] < label_starts.shape[0] - 1:
            raise IndexError("an example is not there")
        labels = Span(label_starts[examples[i]], label_starts[examples[i] + 1])
        if not 0 <= choices[i] < pair_count(kind, labels.stop - labels.start):
            raise IndexError("an example has no such pair")
        (<Pair*>&pairs[i, 0, 0, 0])[0] = label_pair(kind, examples[i], labels, choices[i])
    return np.asarray(pairs)
