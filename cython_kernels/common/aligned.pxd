from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.stdint cimport uintptr_t


cdef inline void* allocate(list owner, Py_ssize_t size) except NULL:
    """Return uninitialised memory that starts a cache line, and shares none with other data.

    It is freed with the list `owner`.
    """
    buffer = PyByteArray_FromStringAndSize(NULL, size + 128)
    owner.append(buffer)
    return <void*>((<uintptr_t>PyByteArray_AS_STRING(buffer) + 63) & ~<uintptr_t>63)
