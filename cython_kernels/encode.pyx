"""Turns text and Python sentences into the id stream of token_ids.pxd."""
import numpy as np

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport (
    PyUnicode_DATA, PyUnicode_DecodeUTF8, PyUnicode_GET_LENGTH, PyUnicode_KIND
)
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from token_ids cimport FIRST_WORD, ID_MASK, NO_TOKEN, SENTENCE_START, UNKNOWN
from token_table cimport (
    READ_BEHIND, Key, TokenTable, close_table, expect_key, grow_table, key_number, make_key,
    stored_key,
)

cdef extern from * nogil:
    int __builtin_ctzll(unsigned long long value)

START_FLAG = SENTENCE_START
FIRST_WORD_ID = FIRST_WORD

cdef enum:
    BATCH = 32  # tokens hashed before any is looked up, so that their cache misses overlap
    MAX_CACHED = 500000  # distinct tokens after which an encoder starts its table afresh
    PADDING = 24  # spaces after a text, which `token_end` may read
    INTEGER_KIND = 0  # the kinds of str are 1, 2 and 4
    TEXT_KIND = 3


@cython.final
cdef class Lexicon:
    """Gives the tokens of one source their ids.

    Open, it numbers them as they come and lists them in `tokens`. Closed, it follows `known`, and
    asks `on_miss(token)`, if given, for the number of any other token, or -1.
    """

    cdef readonly list tokens
    cdef readonly dict known
    cdef readonly bint per_block  # `forget` may be called between one block and the next
    cdef object on_miss
    cdef dict number_by_object
    cdef TokenTable number_by_text

    def __cinit__(self, dict known=None, bint per_block=False, on_miss=None):
        self.known, self.per_block, self.on_miss = known, per_block, on_miss
        self.forget()

    def __dealloc__(self):
        close_table(&self.number_by_text)

    def forget(self):
        self.tokens, self.number_by_object = [], {}
        close_table(&self.number_by_text)
        grow_table(&self.number_by_text)

    cdef int64_t id_of(self, token) except -1:
        cdef int64_t number
        if self.known is None:
            number = self.number_by_object.setdefault(token, len(self.tokens))
            if number == len(self.tokens):
                self.tokens.append(token)
        else:
            number = self.known.get(token, -1)
            if number < 0 and self.on_miss is not None:
                number = self.on_miss(token)
        return id_for(number)

    cdef int64_t id_of_text(self, const Key* key) except -1:
        if self.known is not None:
            return self.id_of(PyUnicode_DecodeUTF8(key.data, key.size, NULL))
        cdef int64_t number = key_number(&self.number_by_text, key)
        if number == len(self.tokens):
            self.tokens.append(PyUnicode_DecodeUTF8(key.data, key.size, NULL))
        return id_for(number)


cdef inline int64_t id_for(int64_t number) except -1:
    if number > ID_MASK - FIRST_WORD:
        raise OverflowError("a corpus may have at most 2**31 - 2 distinct tokens")
    return UNKNOWN if number < 0 else FIRST_WORD + number


cdef class Encoder:
    """Remembers what a lexicon answered, in a table that needs no Python objects."""

    cdef Lexicon lexicon
    cdef TokenTable table
    cdef uint32_t[::1] id_by_number
    cdef Py_ssize_t resolved

    def __cinit__(self, Lexicon lexicon not None, *_):
        self.lexicon = lexicon
        self.id_by_number = np.empty(1024, np.uint32)
        grow_table(&self.table)

    def __dealloc__(self):
        close_table(&self.table)

    cdef limit_memory(self):
        if self.lexicon.per_block or self.table.count > MAX_CACHED:
            close_table(&self.table)
            grow_table(&self.table)
            self.resolved = 0

    cdef resolve_next(self, uint32_t token_id):
        if self.resolved == self.id_by_number.shape[0]:
            self.id_by_number = np.resize(self.id_by_number, 2 * self.resolved)
        self.id_by_number[self.resolved] = token_id
        self.resolved += 1


cdef inline int space_size(const uint8_t* text) noexcept nogil:
    """Return the bytes of the UTF-8 character at `text` if `str.split` splits there, else 0."""
    cdef uint32_t rest
    if text[0] <= 0x20:
        return text[0] >= 0x1C or 0x09 <= text[0] <= 0x0D
    if text[0] == 0xC2:
        return 2 * (text[1] == 0x85 or text[1] == 0xA0)
    if not 0xE1 <= text[0] <= 0xE3:
        return 0
    rest = (text[0] & 0xF) << 12 | (text[1] & 0x3F) << 6 | (text[2] & 0x3F)
    if 0x2000 <= rest <= 0x200A:
        return 3
    return 3 * (rest in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000))


cdef inline uint64_t before_suspect(const uint8_t* text) noexcept nogil:
    """Return how many of 8 bytes come before the first that white space could start with."""
    cdef uint64_t ones = 0x0101010101010101ULL, eight, high, suspects
    memcpy(&eight, text, 8)
    # Those are the bytes below 0x21, 0xC0..0xC3 and 0xE0..0xE3.
    high = (eight & ones * 0xDC) ^ ones * 0xC0
    suspects = ((eight - ones * 0x21) & ~eight | (high - ones) & ~high) & ones * 0x80
    return (__builtin_ctzll(suspects >> 7 | <uint64_t>1 << 63) + 1) >> 3


cdef inline const uint8_t* token_end(const uint8_t* text) noexcept nogil:
    """Return the first white space from `text` on. Most tokens take no branch that depends on
    their length, because such a branch could not be predicted."""
    cdef uint64_t size
    while True:
        size = before_suspect(text)
        text += size + (before_suspect(text + 8) & -(size >> 3))
        if text[0] == 0x20 or space_size(text):
            return text
        text += 1


@cython.final
cdef class TextEncoder(Encoder):
    """Encodes blocks of text in two stages: `split` on any thread, then `finish` in text order."""

    def split(self, str text, bint lines_are_sentences):
        """Return this encoder's own number for each token, flagged if it follows a line break."""
        cdef bytes padded = b"".join((b" " * READ_BEHIND, text.encode(), b" " * PADDING))
        cdef const uint8_t* start = padded
        cdef const uint8_t* end = start + len(padded) - PADDING
        numbers = np.empty(len(text) // 2 + 1, np.uint32)
        cdef uint32_t[::1] out = numbers
        cdef Py_ssize_t count
        self.limit_memory()
        with nogil:
            count = self.scan(start, end, SENTENCE_START if lines_are_sentences else 0, &out[0])
        return numbers[:count]

    cdef Py_ssize_t scan(
        self, const uint8_t* text, const uint8_t* end, uint32_t line_flag, uint32_t* out
    ) except -1 nogil:
        cdef Key[BATCH] keys
        cdef const uint8_t* start
        cdef Py_ssize_t i, batched, count = 0
        cdef uint32_t flag = 0
        while text < end:
            batched = 0
            while batched < BATCH and text < end:
                start = text
                text = token_end(text)
                if text > start:
                    make_key(&keys[batched], <const char*>start, text - start, TEXT_KIND)
                    expect_key(&self.table, &keys[batched])
                    out[count + batched] = flag
                    flag = 0
                    batched += 1
                if text[0] == 0x20:
                    text += 1
                else:
                    flag |= line_flag if text[0] == 0x0A else 0
                    text += space_size(text)
            for i in range(batched):
                out[count + i] |= key_number(&self.table, &keys[i])
            count += batched
        return count

    def finish(self, uint32_t[::1] numbers):
        """Turn the result of the last `split` into ids, in place."""
        cdef Key[BATCH] keys
        cdef Py_ssize_t i, batched
        while self.resolved < <Py_ssize_t>self.table.count:
            batched = min(<Py_ssize_t>self.table.count - self.resolved, BATCH)
            for i in range(batched):
                stored_key(&self.table, self.resolved + i, &keys[i], TEXT_KIND)
                expect_key(&self.lexicon.number_by_text, &keys[i])
            for i in range(batched):
                self.resolve_next(self.lexicon.id_of_text(&keys[i]))
        cdef const uint32_t* ids = &self.id_by_number[0]
        with nogil:
            for i in range(numbers.shape[0]):
                numbers[i] = ids[numbers[i] & ID_MASK] | numbers[i] & SENTENCE_START


@cython.final
cdef class SentenceEncoder(Encoder):
    """Encodes sentences of any hashable tokens."""

    cdef readonly bint has_ended
    cdef readonly bint all_plain  # every sentence so far was a list, a tuple or an array
    cdef object sentences, on_text
    cdef uint32_t[::1] ids
    cdef Py_ssize_t count, sentence_count

    def __init__(self, lexicon, sentences, on_text=None):
        """A string in place of a sentence is an error, unless `on_text` is there to be told."""
        self.on_text = on_text
        self.sentences = iter(sentences)
        self.all_plain = True

    def encode(self, Py_ssize_t wanted):
        """Take sentences until they end or have `wanted` ids."""
        cdef Py_ssize_t start
        self.limit_memory()
        self.ids = np.empty(1024, np.uint32)
        self.count = 0
        while self.count < wanted:
            # Not a for loop: that calls __iter__ again, which restarts some iterators.
            sentence = next(self.sentences, self)
            if sentence is self:
                self.has_ended = True
                break
            self.sentence_count += 1
            start = self.count
            self.add_sentence(sentence)
            if self.count == start:
                self.reserve(1)
                self.ids[start] = NO_TOKEN
                self.count += 1
            self.ids[start] |= SENTENCE_START
        return np.asarray(self.ids[:self.count])

    cdef reserve(self, Py_ssize_t more):
        if self.count + more > self.ids.shape[0]:
            grown = np.empty(4 * self.count + more, np.uint32)
            grown[:self.count] = self.ids[:self.count]
            self.ids = grown

    cdef add_sentence(self, sentence):
        if type(sentence) is list:
            return self.add_tokens(sentence)
        if isinstance(sentence, np.ndarray) and sentence.ndim == 1:
            if sentence.dtype.kind == "i" or (sentence.dtype.kind == "u" and sentence.itemsize < 8):
                return self.add_integers(sentence.astype(np.int64, copy=False))
            return self.add_tokens(sentence.tolist())
        if isinstance(sentence, str) and self.on_text is not None:
            self.on_text()
        elif isinstance(sentence, (str, bytes)) or not hasattr(sentence, "__len__"):
            raise TypeError(
                f"sentence {self.sentence_count} is of type {type(sentence).__name__} "
                f"({sentence!r:.60}), but a sentence must be a list of tokens"
            )
        self.all_plain &= type(sentence) is tuple
        return self.add_tokens(list(sentence))

    cdef add_tokens(self, list tokens):
        cdef Py_ssize_t size, i = 0
        cdef int overflow
        cdef int64_t value
        cdef Key key
        self.reserve(len(tokens))
        size = len(tokens)
        # A token's own __hash__ or __eq__ could shorten the list.
        while i < min(size, len(tokens)):
            token = tokens[i]
            i += 1
            if type(token) is str and PyUnicode_GET_LENGTH(token):
                # The characters follow the object's header, so reading behind them is safe.
                make_key(
                    &key, <const char*>PyUnicode_DATA(token),
                    PyUnicode_GET_LENGTH(token) * PyUnicode_KIND(token), PyUnicode_KIND(token),
                )
                self.add_cached(&key, token)
                continue
            if type(token) is int:
                value = PyLong_AsLongLongAndOverflow(token, &overflow)
                if not overflow:
                    make_key(&key, <const char*>&value, 8, INTEGER_KIND)
                    self.add_cached(&key, token)
                    continue
            self.add_object(token)

    cdef add_integers(self, const int64_t[:] tokens):
        cdef Py_ssize_t i
        cdef int64_t value
        cdef Key key
        self.reserve(tokens.shape[0])
        for i in range(tokens.shape[0]):
            value = tokens[i]
            make_key(&key, <const char*>&value, 8, INTEGER_KIND)
            self.add_cached(&key, None)

    cdef inline int add_cached(self, const Key* key, token) except -1:
        """Append the id of a key. `token` is None for an integer that has no object yet."""
        cdef Py_ssize_t number = key_number(&self.table, key)
        if number == self.resolved:
            self.resolve_next(self.lexicon.id_of(<int64_t>key.ending if token is None else token))
        self.ids[self.count] = self.id_by_number[number]
        self.count += 1
        return 0

    cdef add_object(self, token):
        try:
            self.ids[self.count] = self.lexicon.id_of(token)
        except TypeError as error:
            raise TypeError(
                f"sentence {self.sentence_count} holds {token!r:.60}, "
                f"which cannot be a token: {error}"
            ) from None
        self.count += 1


def count_ids(const uint32_t[::1] ids, int64_t[::1] counts):
    """Add one to `counts[id]` for each id."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] & ID_MASK >= counts.shape[0]:
                raise IndexError("an id has no place in the counts")
            counts[ids[i] & ID_MASK] += 1


def measure_ids(const uint32_t[::1] ids):
    """Return how many sentences start among the ids, and how many are tokens."""
    cdef Py_ssize_t i, sentences = 0, empty = 0
    for i in range(ids.shape[0]):
        sentences += ids[i] >> 31
        empty += ids[i] == NO_TOKEN | SENTENCE_START
    return sentences, ids.shape[0] - empty


def cut_sentences(uint32_t[::1] ids, Py_ssize_t longest, Py_ssize_t length):
    """Start a new sentence after `longest` tokens. Take and return the open sentence's length."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= SENTENCE_START or length >= longest:
                ids[i] |= SENTENCE_START
                length = 0
            length += 1
    return length
