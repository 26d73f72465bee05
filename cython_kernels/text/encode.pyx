"""Turns text and Python sentences into the id stream of token_ids.pxd."""
import numpy as np

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.unicode cimport (
    PyUnicode_DATA, PyUnicode_DecodeUTF8, PyUnicode_GET_LENGTH, PyUnicode_KIND
)
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from compiler cimport __builtin_ctzll, __builtin_prefetch
from token_ids cimport FIRST_WORD, ID_MASK, NO_TOKEN, SENTENCE_START, UNKNOWN
from token_table cimport (
    READ_BEHIND, Entry, Key, Slot, TokenTable, close_table, empty_table, prefetch_slot, find_slot,
    grow_table, holds_over, key_number, make_key, stored_key,
)

cdef extern from * nogil:
    ctypedef struct PyListObject:
        PyObject** ob_item

START_FLAG = SENTENCE_START
FIRST_WORD_ID = FIRST_WORD

cdef enum:
    BATCH = 32  # tokens hashed before any is looked up, so that their cache misses overlap
    MAX_CACHED = 350000  # distinct tokens after which an encoder empties its table
    MAX_CACHED_OBJECTS = 2000000  # the same for sentences, which have only one encoder
    SENTENCES_AHEAD = 3  # the prefetch distance of each stage in `prefetch_sentences`
    MAX_UNREPORTED = 1 << 30  # tokens after which counts are reported, before they can overflow
    PADDING = 24  # spaces after a text, which `token_end` may read
    INTEGER_KIND = 0  # the kinds of str are 1, 2 and 4
    TEXT_KIND = 3


@cython.final
cdef class TokenInterner:
    """Gives the tokens of one source their ids.

    Without `known`, the vocabulary is open: tokens are numbered as they come, and listed in
    `tokens`. With it, the vocabulary is closed: a token's number is `known[token]`, or else the
    result of `on_miss(token)` if that is given, where -1 means unknown.

    An open interner also counts the tokens that come from a `TextEncoder`, and makes no strings of
    them until `tokens` is read. They are passed in bulk as *lines*: UTF-8, with a line feed after
    each token.
    """

    cdef readonly dict known
    cdef readonly bint per_block  # `forget` may be called between one block and the next
    cdef list objects
    cdef object on_miss
    cdef dict number_by_object
    cdef TokenTable number_by_text
    cdef int64_t[::1] count_by_number

    def __cinit__(self, dict known=None, bint per_block=False, on_miss=None):
        self.known, self.per_block, self.on_miss = known, per_block, on_miss
        self.forget()

    def __dealloc__(self):
        close_table(&self.number_by_text)

    def forget(self):
        """Remove all tokens and counts, so that numbering starts again from 0."""
        self.objects, self.number_by_object = [], {}
        self.count_by_number = np.zeros(0, np.int64)
        empty_table(&self.number_by_text)

    @property
    def tokens(self):
        """The tokens of an open interner, in the order of their numbers."""
        if len(self.objects) < <Py_ssize_t>self.number_by_text.count:
            self.objects += self.lines(len(self.objects)).decode().split("\n")
            self.objects.pop()
        return self.objects

    def holds_over(self, uint64_t count):
        """Return whether there are over `count` tokens of text, or over 32 * `count` bytes."""
        return holds_over(&self.number_by_text, count)

    def lines(self, uint64_t first=0):
        """Return the tokens of text as lines, from number `first` on."""
        cdef uint64_t number, size, count = self.number_by_text.count
        cdef const Entry* entries = self.number_by_text.entries
        first = min(first, count)
        size = entries[count].end - entries[first].end + count - first
        cdef bytes lines = PyBytes_FromStringAndSize(NULL, size)
        cdef char* out = lines
        for number in range(first, count):
            size = entries[number + 1].end - entries[number].end
            memcpy(out, self.number_by_text.arena + entries[number].end, size)
            out[size] = 0x0A
            out += size + 1
        return lines

    def counts(self):
        """Return the count of each token of text, as far as the encoders have reported."""
        cdef Py_ssize_t size = self.number_by_text.count
        if self.count_by_number.shape[0] < size:
            more = size + size // 2 - self.count_by_number.shape[0]
            self.count_by_number = np.pad(self.count_by_number, (0, more))
        return np.asarray(self.count_by_number)[:size]

    def hashes(self):
        """Return the top 8 bits of each text token's hash. Tables index by the low bits."""
        cdef uint8_t[::1] hashes = np.empty(self.number_by_text.count, np.uint8)
        cdef Py_ssize_t i
        for i in range(hashes.shape[0]):
            hashes[i] = self.number_by_text.entries[i + 1].hash >> 56
        return np.asarray(hashes)

    def number_lines(self, lines, bint add):
        """Return the number of each line's token. A new one is added if `add`, or else gets -1."""
        cdef bytes padded = b"".join((b" " * READ_BEHIND, lines))
        cdef int32_t[::1] numbers = np.empty(padded.count(b"\n"), np.int32)
        cdef const char* text = <const char*>padded + READ_BEHIND
        cdef const char* end = <const char*>padded + len(padded)
        cdef TokenTable* table = &self.number_by_text
        cdef Key[BATCH] keys
        cdef Slot* slot
        cdef Py_ssize_t i, size, batched, done = 0
        while done < numbers.shape[0]:
            batched = min(numbers.shape[0] - done, BATCH)
            for i in range(batched):
                size = <const char*>memchr(text, 0x0A, end - text) - text
                if not size:
                    raise ValueError("a token is empty")
                make_key(&keys[i], text, size, TEXT_KIND)
                prefetch_slot(table, &keys[i])
                text += size + 1
            for i in range(batched):
                if add:
                    numbers[done + i] = key_number(table, &keys[i])
                else:
                    slot = find_slot(table, &keys[i])
                    numbers[done + i] = <int32_t>slot.number if slot.shape else -1
            done += batched
        return np.asarray(numbers)

    cdef int64_t id_of(self, token) except -1:
        cdef int64_t number
        if self.known is None:
            number = self.number_by_object.setdefault(token, len(self.objects))
            if number == len(self.objects):
                if is_missing(token):
                    del self.number_by_object[token]
                    raise TypeError(MISSING)
                self.objects.append(token)
        else:
            number = self.known.get(token, -1)
            if number < 0 and self.on_miss is not None:
                number = self.on_miss(token)
        return id_for(number)

    cdef int64_t id_of_text(self, const Key* key) except -1 nogil:
        if self.known is None:
            return id_for(key_number(&self.number_by_text, key))
        with gil:
            return self.id_of(PyUnicode_DecodeUTF8(key.data, key.size, NULL))


MISSING = "it marks a missing value; drop those, or fill in a name"


def plain_keys(list keys):
    """Return the keys as `plain_token` converts them. Raise TypeError for None, NaN or NA."""
    if set(map(type, keys)) <= {str, int}:
        return keys
    keys = [plain_token(key) for key in keys]
    for key in keys:
        if is_missing(key):
            raise TypeError(f"{key!r} cannot be a key: {MISSING}")
    return keys


cdef object plain_token(token):
    """Return the Python value of a scalar from Arrow, NumPy or PyTorch, and any other token as is.

    Such scalars may not compare equal to the same word elsewhere, or load from a saved model.
    """
    if hasattr(token, "as_py"):
        return token.as_py()
    # NumPy's dates would turn into numbers.
    is_scalar = getattr(token, "ndim", None) == 0 and not isinstance(token, np.datetime64)
    return token.item() if is_scalar else token


cdef bint is_missing(token) except -1:
    """Tell whether a token is None, NaN or pandas' NA. Each NaN would be a key of its own."""
    if token is None or type(token) is bool:
        return token is None
    is_equal = token == token
    return is_equal is token or not is_equal


cdef inline int64_t id_for(int64_t number) except -1 nogil:
    if number > ID_MASK - FIRST_WORD:
        raise OverflowError("a corpus may have at most 2**31 - 2 distinct tokens")
    return UNKNOWN if number < 0 else FIRST_WORD + number


cdef class Encoder:
    """The base of the encoders: caches an interner's ids in a table without Python objects."""

    cdef TokenInterner interner
    cdef TokenTable table
    cdef Py_ssize_t resolved  # how many of the table's keys the interner has given ids

    def __cinit__(self, TokenInterner interner not None, *_):
        self.interner = interner
        grow_table(&self.table)

    def __dealloc__(self):
        close_table(&self.table)

    cdef bint is_full(self, uint64_t max_keys) noexcept:
        return self.interner.per_block or holds_over(&self.table, max_keys)

    cdef reset_table(self):
        empty_table(&self.table)
        self.resolved = 0


cdef inline int space_size(const uint8_t* text) noexcept nogil:
    """Return the size of the UTF-8 character at `text` if `str.split` splits at it, else 0."""
    cdef uint32_t rest
    if text[0] <= 0x20:
        return text[0] >= 0x1C or 0x09 <= text[0] <= 0x0D
    if text[0] == 0xC2:
        return 2 * (text[1] == 0x85 or text[1] == 0xA0)
    if not (0xE1 <= text[0] <= 0xE3 and text[1] & 0xC0 == text[2] & 0xC0 == 0x80):
        return 0
    rest = (text[0] & 0xF) << 12 | (text[1] & 0x3F) << 6 | (text[2] & 0x3F)
    if 0x2000 <= rest <= 0x200A:
        return 3
    return 3 * (rest in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000))


cdef inline uint64_t bytes_before_space(const uint8_t* text) noexcept nogil:
    """Return how many of the next 8 bytes precede the first that could start white space."""
    cdef uint64_t ones = 0x0101010101010101ULL, eight, high, candidates
    memcpy(&eight, text, 8)
    # Those are the bytes below 0x21, 0xC0..0xC3 and 0xE0..0xE3.
    high = (eight & ones * 0xDC) ^ ones * 0xC0
    candidates = ((eight - ones * 0x21) & ~eight | (high - ones) & ~high) & ones * 0x80
    return (__builtin_ctzll(candidates >> 7 | <uint64_t>1 << 63) + 1) >> 3


cdef inline const uint8_t* token_end(const uint8_t* text) noexcept nogil:
    """Return the address of the first white space from `text` on.

    Most tokens take no branch that depends on their length, since it could not be predicted.
    """
    cdef uint64_t size
    while True:
        size = bytes_before_space(text)
        text += size + (bytes_before_space(text + 8) & -(size >> 3))
        if text[0] == 0x20 or space_size(text):
            return text
        text += 1


cdef struct Seen:
    uint32_t id     # until the interner has been asked, the encoder's own number
    uint32_t count  # not yet reported to the interner


@cython.final
cdef class TextEncoder(Encoder):
    """Encodes blocks of text in two stages: `split` on any thread, then `finish` in text order.

    The second stage touches only the tokens that are new to this encoder.
    """

    cdef readonly bint ends_line  # a line break follows the last token that was split
    cdef uint8_t[::1] text
    cdef uint32_t[:, ::1] seen    # a `Seen` for each key of the table
    cdef uint32_t[::1] new_positions
    cdef Py_ssize_t new_count, unreported, split_count

    def __cinit__(self, *_):
        self.text = np.empty(0, np.uint8)
        self.seen = np.empty((1024, 2), np.uint32)

    def split(self, text, bint lines_are_sentences):
        """Split text into tokens, and return provisional ids for `finish` to complete.

        `text` is a str, or a sequence of UTF-8 buffers to be joined. With `lines_are_sentences`,
        the token after a line break is flagged as the start of a sentence.
        """
        cdef Py_ssize_t count, size = self.load([text.encode()] if isinstance(text, str) else text)
        cdef const uint8_t* start = &self.text[READ_BEHIND]
        cdef uint32_t line_flag = SENTENCE_START if lines_are_sentences else 0
        ids = np.empty(size // 2 + 1, np.uint32)
        cdef uint32_t[::1] out = ids
        if self.needs_reset():
            self.reset_table()
            self.unreported = 0
        with nogil:
            count = self.scan(start, start + size, line_flag, &out[0])
        if <uint64_t>self.seen.shape[0] < self.table.count:
            self.seen = np.pad(self.seen, ((0, self.table.count), (0, 0)))
        with nogil:
            self.apply_known_ids(&out[0], count)
        self.unreported += count
        self.split_count = count
        return ids[:count]

    cdef bint needs_reset(self) noexcept:
        return self.unreported > MAX_UNREPORTED or self.is_full(MAX_CACHED)

    cdef Py_ssize_t load(self, parts) except -1:
        """Copy the parts into `self.text`, with spaces at both ends, and return their size."""
        cdef const uint8_t[::1] part
        cdef Py_ssize_t size = sum(map(len, parts)), end = READ_BEHIND
        if size > MAX_UNREPORTED:
            raise ValueError("the text runs on for over 1 GB with no space or line break")
        if self.text.shape[0] < READ_BEHIND + size + PADDING:
            self.text = np.empty(READ_BEHIND + 2 * size + PADDING, np.uint8)
            self.new_positions = np.empty(size + 1, np.uint32)
        for part in parts:
            with nogil:
                memcpy(&self.text[end], &part[0], part.shape[0])
            end += part.shape[0]
        memset(&self.text[0], 0x20, READ_BEHIND)
        memset(&self.text[end], 0x20, PADDING)
        return size

    cdef Py_ssize_t scan(
        self, const uint8_t* text, const uint8_t* end, uint32_t line_flag, uint32_t* out
    ) except -1 nogil:
        """Write each token's number in this encoder's table to `out`, and return their count."""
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
                    prefetch_slot(&self.table, &keys[batched])
                    out[count + batched] = flag
                    flag = 0
                    batched += 1
                if text[0] == 0x20:
                    text += 1
                else:
                    flag |= line_flag if text[0] == 0x0A or text[0] == 0x0D else 0
                    text += space_size(text)
            for i in range(batched):
                out[count + i] |= key_number(&self.table, &keys[i])
            count += batched
        self.ends_line = flag != 0
        return count

    cdef void apply_known_ids(self, uint32_t* numbers, Py_ssize_t count) noexcept nogil:
        """Count the numbers, turn the resolved ones into ids, and list the others' positions."""
        cdef Seen* seen = <Seen*>&self.seen[0, 0]
        cdef uint32_t* positions = &self.new_positions[0]
        cdef Py_ssize_t i, number, new_count = 0, resolved = self.resolved
        for number in range(resolved, <Py_ssize_t>self.table.count):
            seen[number] = Seen(number, 0)
        for i in range(count):
            number = numbers[i] & ID_MASK
            numbers[i] = seen[number].id | numbers[i] & SENTENCE_START
            seen[number].count += 1
            positions[new_count] = i
            new_count += number >= resolved
        self.new_count = new_count

    def finish(self, uint32_t[::1] ids):
        """Complete the result of the last `split`, in place."""
        cdef Seen* seen = <Seen*>&self.seen[0, 0]
        cdef Py_ssize_t i, index
        first_new = self.interner.number_by_text.count
        if ids.shape[0] != self.split_count:
            raise ValueError("these are not the ids of the last split")
        if self.interner.known is None:
            with nogil:
                self.resolve(seen)
        else:
            self.resolve(seen)
        for i in range(self.new_count):
            index = self.new_positions[i]
            ids[index] = seen[ids[index] & ID_MASK].id | ids[index] & SENTENCE_START
        self.new_count = 0
        self.interner.lines(first_new).decode()  # validates UTF-8; old tokens already passed
        if self.needs_reset():
            self.report_counts()

    cdef int resolve(self, Seen* seen) except -1 nogil:
        """Ask the interner for the id of each key that is new to this encoder."""
        cdef Key[BATCH] keys
        cdef Py_ssize_t i, batched
        while self.resolved < <Py_ssize_t>self.table.count:
            batched = min(<Py_ssize_t>self.table.count - self.resolved, BATCH)
            for i in range(batched):
                stored_key(&self.table, self.resolved + i, &keys[i], TEXT_KIND)
                prefetch_slot(&self.interner.number_by_text, &keys[i])
            for i in range(batched):
                seen[self.resolved].id = self.interner.id_of_text(&keys[i])
                self.resolved += 1
        return 0

    def report_counts(self):
        """Add what was counted since the last call to the interner's counts, if it keeps any."""
        if self.interner.known is not None or self.interner.per_block:
            return
        cdef int64_t[::1] counts = self.interner.counts()
        cdef Seen* seen = <Seen*>&self.seen[0, 0]
        cdef Py_ssize_t i
        for i in range(self.resolved):
            if seen[i].id - FIRST_WORD >= counts.shape[0]:
                raise RuntimeError("the interner has forgotten this encoder's tokens")
            counts[seen[i].id - FIRST_WORD] += seen[i].count
            seen[i].count = 0


cdef inline void prefetch_sentences(list sentences, Py_ssize_t index) noexcept:
    """Prefetch three later sentences: one's list object, one's item array, and one's tokens.

    In a shuffled corpus, each of these dependent reads would miss the cache.
    """
    cdef Py_ssize_t i
    if index + 3 * SENTENCES_AHEAD >= len(sentences):
        return
    __builtin_prefetch(PyList_GET_ITEM(sentences, index + 3 * SENTENCES_AHEAD))
    later, soon = sentences[index + 2 * SENTENCES_AHEAD], sentences[index + SENTENCES_AHEAD]
    if type(later) is type(soon) is list:
        __builtin_prefetch((<PyListObject*>later).ob_item)
        for i in range(min(len(<list>soon), BATCH)):
            __builtin_prefetch(PyList_GET_ITEM(soon, i))
            __builtin_prefetch(<char*>PyList_GET_ITEM(soon, i) + 56)  # a short str's characters


@cython.final
cdef class SentenceEncoder(Encoder):
    """Encodes sentences of any hashable tokens."""

    cdef readonly bint has_ended
    cdef readonly bint all_plain  # every sentence so far was a list, a tuple or an array
    cdef object sentences, on_text
    cdef uint32_t[::1] ids, id_by_number
    cdef Py_ssize_t count, sentence_count
    cdef list listed  # the sentences, if they are a list
    # The last `waiting` ids are not looked up yet. `held` keeps their tokens alive.
    cdef Py_ssize_t waiting
    cdef Key[BATCH] keys
    cdef int64_t[BATCH] integers
    cdef list held

    def __init__(self, interner, sentences, on_text=None):
        """Prepare to read `sentences`.

        A str as a sentence is an error unless `on_text` is given. Then `on_text()` is called, and
        the characters are the tokens.
        """
        self.on_text = on_text
        self.sentences = iter(sentences)
        self.listed = sentences if type(sentences) is list else []
        self.held = [None] * BATCH
        self.all_plain = True
        self.id_by_number = np.empty(1024, np.uint32)

    def encode(self, Py_ssize_t wanted):
        """Return the ids of the next whole sentences: at least `wanted` ids, unless they end."""
        cdef Py_ssize_t start
        if self.is_full(MAX_CACHED_OBJECTS):
            self.reset_table()
        self.ids = np.empty(1024, np.uint32)
        self.count = 0
        while self.count < wanted:
            # Not a for loop: that calls __iter__ again, which restarts some iterators.
            sentence = next(self.sentences, self)
            if sentence is self:
                self.has_ended = True
                break
            self.sentence_count += 1
            prefetch_sentences(self.listed, self.sentence_count)
            start = self.count
            self.add_sentence(sentence)
            if self.count == start:
                self.reserve(1)
                self.look_up()
                self.ids[start] = NO_TOKEN
                self.count += 1
            self.ids[start] |= SENTENCE_START
        self.look_up()
        return np.asarray(self.ids[:self.count])

    cdef resolve_next(self, uint32_t token_id):
        if self.resolved == self.id_by_number.shape[0]:
            self.id_by_number = np.resize(self.id_by_number, 2 * self.resolved)
        self.id_by_number[self.resolved] = token_id
        self.resolved += 1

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
        if hasattr(sentence, "as_py"):  # a cell of an Arrow list column, which may be null
            return self.add_sentence(sentence.as_py())
        return self.add_tokens(list(sentence))

    cdef add_tokens(self, list tokens):
        cdef Py_ssize_t size, i = 0
        cdef int overflow
        cdef int64_t value
        self.reserve(len(tokens))
        size = len(tokens)
        # A token's own __hash__ or __eq__ could shorten the list.
        while i < min(size, len(tokens)):
            token = tokens[i]
            i += 1
            if type(token) is str and PyUnicode_GET_LENGTH(token):
                # The characters follow the object's header, so reading before them is safe.
                self.add_key(
                    <const char*>PyUnicode_DATA(token),
                    PyUnicode_GET_LENGTH(token) * PyUnicode_KIND(token), PyUnicode_KIND(token),
                    token,
                )
                continue
            if type(token) is int:
                value = PyLong_AsLongLongAndOverflow(token, &overflow)
                if not overflow:
                    self.add_integer(value, token)
                    continue
            self.add_object(token)

    cdef add_integers(self, const int64_t[:] tokens):
        cdef Py_ssize_t i
        self.reserve(tokens.shape[0])
        for i in range(tokens.shape[0]):
            self.add_integer(tokens[i], None)

    cdef inline int add_integer(self, int64_t value, token) except -1:
        """Queue an integer for look-up. `token` is its Python object, or None if it has none."""
        self.integers[self.waiting] = value
        return self.add_key(<const char*>&self.integers[self.waiting], 8, INTEGER_KIND, token)

    cdef inline int add_key(self, const char* data, uint64_t size, int kind, token) except -1:
        make_key(&self.keys[self.waiting], data, size, kind)
        prefetch_slot(&self.table, &self.keys[self.waiting])
        self.held[self.waiting] = token
        self.ids[self.count] = 0
        self.count += 1
        self.waiting += 1
        return self.look_up() if self.waiting == BATCH else 0

    cdef int look_up(self) except -1:
        """Look up the queued keys, and write their ids."""
        cdef Py_ssize_t[BATCH] numbers
        cdef Py_ssize_t i, size = self.waiting
        self.waiting = 0
        for i in range(size):
            numbers[i] = key_number(&self.table, &self.keys[i])
            if numbers[i] == self.resolved:
                token = self.held[i]
                self.resolve_next(self.interner.id_of(self.integers[i] if token is None else token))
        for i in range(size):
            self.ids[self.count - size + i] |= self.id_by_number[numbers[i]]
        return 0

    cdef add_object(self, token):
        self.look_up()  # so that ids follow first appearance
        try:
            self.ids[self.count] = self.interner.id_of(plain_token(token))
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
                raise IndexError("an id is beyond the counts")
            counts[ids[i] & ID_MASK] += 1


def count_until_full(
    const uint32_t[::1] ids, list tokens, dict counts, Py_ssize_t most, uint32_t[::1] scratch
):
    """Add the tokens of `ids` to `counts`, and return how many ids were read.

    It stops early at the start of a sentence, other than the first, if `counts` has over `most`
    keys. `scratch` must have a 0 for each token, and is left so.
    """
    cdef Py_ssize_t i = 0, limit = min(len(tokens), scratch.shape[0])
    cdef uint32_t number
    cdef list met = []
    while i < ids.shape[0] and not (i and ids[i] >= SENTENCE_START and len(counts) > most):
        number = (ids[i] & ID_MASK) - FIRST_WORD
        i += 1
        if number < limit:
            if not scratch[number]:
                counts.setdefault(tokens[number], 0)
                met.append(number)
            scratch[number] += 1
    for number in met:
        counts[tokens[number]] += scratch[number]
        scratch[number] = 0
    return i


def take_lines(const uint8_t[::1] lines, const int64_t[::1] starts, const int64_t[::1] numbers):
    """Return the lines with these numbers. Line n is `lines[starts[n]:starts[n + 1]]`."""
    cdef Py_ssize_t i, n, size = 0
    for i in range(numbers.shape[0]):
        n = numbers[i]
        if not (0 <= n < starts.shape[0] - 1 and 0 <= starts[n] < starts[n + 1] <= lines.shape[0]):
            raise IndexError(f"there is no line {n}")
        size += starts[n + 1] - starts[n]
    cdef uint8_t[::1] taken = np.empty(size, np.uint8)
    size = 0
    for i in range(numbers.shape[0]):
        n = numbers[i]
        memcpy(&taken[size], &lines[starts[n]], starts[n + 1] - starts[n])
        size += starts[n + 1] - starts[n]
    return np.asarray(taken)


def measure_ids(const uint32_t[::1] ids):
    """Return how many sentences start among the ids, and how many are tokens."""
    cdef Py_ssize_t i, sentences = 0, empty = 0
    for i in range(ids.shape[0]):
        sentences += ids[i] >> 31
        empty += ids[i] == NO_TOKEN | SENTENCE_START
    return sentences, ids.shape[0] - empty


def cut_sentences(uint32_t[::1] ids, Py_ssize_t longest, Py_ssize_t length):
    """Flag a new sentence, in place, wherever one would exceed `longest` tokens.

    `length` is that of the sentence that is open before the ids. Return the same for after them.
    """
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= SENTENCE_START or length >= longest:
                ids[i] |= SENTENCE_START
                length = 0
            length += 1
    return length
