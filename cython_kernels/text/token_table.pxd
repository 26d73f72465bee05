# A hash table with linear probing that numbers byte strings. With it, most tokens need neither a
# Python object nor a dict look-up.
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memset

from compiler cimport __builtin_prefetch

cdef enum:
    READ_BEHIND = 8  # bytes before a key's end that must be readable, however short the key is


cdef struct Key:
    const char* data
    uint64_t size
    uint64_t shape   # the size, and which kind of value the bytes stand for; never 0
    uint64_t ending  # the last 8 bytes, or all if there are fewer
    uint64_t head    # the first 8 bytes; the same as `ending` in a short key
    uint64_t hash


cdef struct Slot:
    uint64_t ending  # with `head`, all of a key of up to 16 bytes
    uint64_t head
    uint32_t shape   # 0 in a free slot
    uint32_t number  # keys are numbered in order of arrival


cdef struct Entry:
    uint64_t end     # of the key's bytes in the arena
    uint64_t hash


cdef struct TokenTable:
    Slot* slots
    uint64_t mask
    Entry* entries   # entry n + 1 belongs to key n, so that entry n says where its bytes start
    uint64_t count
    char* arena      # the bytes of all keys, end to end
    uint64_t arena_size


cdef inline uint64_t mix(uint64_t value) noexcept nogil:
    value *= 0x9E3779B97F4A7C15ULL
    value = (value ^ (value >> 32)) * 0xD6E8FEB86659FD93ULL
    return value ^ (value >> 32)


cdef inline void make_key(Key* key, const char* data, uint64_t size, int kind) noexcept nogil:
    """Fill in the key of 1 or more bytes. Keys of different `kind` (0 to 7) are never equal."""
    cdef uint64_t piece, offset = 8, first = min(size, <uint64_t>8)
    key.data = data
    key.size = size
    key.shape = <uint32_t>(size << 4 | kind << 1 | 1)
    memcpy(&key.ending, data + size - 8, 8)
    memcpy(&key.head, data + first - 8, 8)
    key.ending >>= 64 - 8 * first  # little-endian
    key.head >>= 64 - 8 * first
    key.hash = mix(key.head * 0xA0761D6478BD642FULL + key.ending + size)
    while offset + 8 < size:
        memcpy(&piece, data + offset, 8)
        key.hash = mix(key.hash ^ piece)
        offset += 8


cdef inline void close_table(TokenTable* table) noexcept nogil:
    free(table.slots)
    free(table.entries)
    free(table.arena)
    table[0] = TokenTable(NULL, 0, NULL, 0, NULL, 0)


cdef inline int grow_table(TokenTable* table) except -1 nogil:
    """Double the slots, or make the first ones."""
    cdef uint64_t i, index, size = 2 * (table.mask + 1) if table.slots else 256
    cdef Entry* entries = <Entry*>realloc(table.entries, (size // 2 + 2) * sizeof(Entry))
    if entries:
        table.entries = entries
    cdef Slot* slots = <Slot*>calloc(size, sizeof(Slot)) if entries else NULL
    if not slots:
        raise MemoryError
    entries[0].end = READ_BEHIND
    for i in range(table.mask + 1 if table.slots else 0):
        if table.slots[i].shape:
            index = entries[table.slots[i].number + 1].hash & (size - 1)
            while slots[index].shape:
                index = (index + 1) & (size - 1)
            slots[index] = table.slots[i]
    free(table.slots)
    table.slots = slots
    table.mask = size - 1
    return 0


cdef inline int empty_table(TokenTable* table) except -1 nogil:
    """Remove all keys. A well-filled table keeps its memory, since growing again is slow."""
    if not table.slots or table.count * 16 < table.mask:
        close_table(table)
        return grow_table(table)
    memset(table.slots, 0, (table.mask + 1) * sizeof(Slot))
    table.count = 0
    return 0


cdef inline void stored_key(
    const TokenTable* table, uint64_t number, Key* key, int kind
) noexcept nogil:
    """Fill in the key that has this number. It points into the table's arena."""
    cdef uint64_t start = table.entries[number].end
    make_key(key, table.arena + start, table.entries[number + 1].end - start, kind)


cdef inline void prefetch_slot(const TokenTable* table, const Key* key) noexcept nogil:
    __builtin_prefetch(table.slots + (key.hash & table.mask))


cdef inline Py_ssize_t add_key(TokenTable* table, Slot* slot, const Key* key) except -1 nogil:
    """Put a new key in its free slot, and return its number."""
    cdef uint64_t start = table.entries[table.count].end, end = start + key.size
    cdef char* arena
    if end > table.arena_size:
        arena = <char*>realloc(table.arena, 2 * end)
        if not arena:
            raise MemoryError
        table.arena = arena
        table.arena_size = 2 * end
    memcpy(table.arena + start, key.data, key.size)
    slot[0] = Slot(key.ending, key.head, key.shape, table.count)
    table.count += 1
    table.entries[table.count] = Entry(end, key.hash)
    if table.count * 2 > table.mask:
        grow_table(table)
    return table.count - 1


cdef inline Slot* find_slot(const TokenTable* table, const Key* key) noexcept nogil:
    """Return the slot of a key, or the free one in which it belongs."""
    cdef uint64_t index = key.hash
    cdef Slot* slot
    cdef Entry* entry
    while True:
        slot = table.slots + (index & table.mask)
        if not (slot.ending ^ key.ending | slot.head ^ key.head | slot.shape ^ key.shape):
            if key.size <= 16:
                return slot
            entry = table.entries + slot.number
            if entry[1].end - entry[0].end == key.size and (
                memcmp(table.arena + entry[0].end, key.data, key.size - 8) == 0
            ):
                return slot
        elif not slot.shape:
            return slot
        index += 1


cdef inline Py_ssize_t key_number(TokenTable* table, const Key* key) except -1 nogil:
    """Return the number of a key, adding the key if it is new."""
    cdef Slot* slot = find_slot(table, key)
    return slot.number if slot.shape else add_key(table, slot, key)


cdef inline bint holds_over(const TokenTable* table, uint64_t count) noexcept nogil:
    """Return whether the table has over `count` keys, or over 32 * `count` bytes of them."""
    return table.count > count or table.entries[table.count].end > 32 * count + READ_BEHIND
