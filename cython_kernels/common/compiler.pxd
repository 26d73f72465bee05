# The built-in functions that GCC and clang both offer on every processor.
cdef extern from * nogil:
    int __builtin_ctzll(unsigned long long value)
    int __builtin_popcountll(unsigned long long value)
    void __builtin_prefetch(const void* address)
