# StarSpace's pair generators: which parts of an example make a query, and which its target.
#
# Example n has its words in bag n, and a run of further bags that are its labels.
from libc.stdint cimport int64_t

cdef enum:  # numbered like the original StarSpace's training modes
    CLASSIFICATION, RECOMMENDATION, ARTICLE, SENTENCE, LINK, WORDS

cdef enum:
    PARTS = 3


cdef struct Span:
    int64_t start, stop


cdef struct Side:
    # A query or a target: the union of up to PARTS spans, of bags or of features.
    Span[PARTS] parts


cdef struct Pair:
    Side query, target


cdef inline Side side_of(Span first, Span second, Span third) noexcept nogil:
    cdef Side side
    side.parts[0], side.parts[1], side.parts[2] = first, second, third
    return side


cdef inline Pair pair_of(Side query, Side target) noexcept nogil:
    cdef Pair pair
    pair.query, pair.target = query, target
    return pair


cdef inline int64_t pair_count(int kind, int64_t labels) noexcept nogil:
    """Return how many pairs an example with this many labels has."""
    if kind != CLASSIFICATION and labels < 2:
        return 0
    return labels * (labels - 1) if kind == SENTENCE else 1 if kind == LINK else labels


cdef inline Pair label_pair(int kind, int64_t example, Span labels, int64_t choice) noexcept nogil:
    """Return pair number `choice` of an example, as spans of bags.

    Pairs with the same query have consecutive numbers.
    """
    cdef int64_t other = labels.start + 1, picked = labels.start + choice
    if kind == SENTENCE:
        picked = labels.start + choice // (labels.stop - labels.start - 1)
        other = labels.start + choice % (labels.stop - labels.start - 1)
        other += other >= picked
    cdef Span words = Span(example, example + 1), one = Span(picked, picked + 1), none = Span(0, 0)
    cdef Span before = Span(labels.start, picked), after = Span(picked + 1, labels.stop)
    if kind == CLASSIFICATION:
        return pair_of(side_of(words, none, none), side_of(one, none, none))
    if kind == RECOMMENDATION:
        return pair_of(side_of(words, before, after), side_of(one, none, none))
    if kind == ARTICLE:
        return pair_of(side_of(words, one, none), side_of(before, after, none))
    return pair_of(side_of(words, one, none), side_of(Span(other, other + 1), none, none))


cdef inline Pair word_pair(Span words, int64_t position, int64_t window) noexcept nogil:
    """Return the pair whose target is one word and whose query is that word's neighbours.

    Its spans are of features, not of bags.
    """
    cdef Span before = Span(max(words.start, position - window), position), none = Span(0, 0)
    cdef Span after = Span(position + 1, min(words.stop, position + 1 + window))
    return pair_of(side_of(before, after, none), side_of(Span(position, position + 1), none, none))


cdef inline Side features_of(Side bags, const int64_t* starts) noexcept nogil:
    """Turn spans of bags into spans of features."""
    cdef int part
    for part in range(PARTS):
        bags.parts[part] = Span(starts[bags.parts[part].start], starts[bags.parts[part].stop])
    return bags
