# A thread pool for jobs so short that waking a thread would be a large part of their cost. A helper
# thread therefore spins for a moment after each job, in case another follows.
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from * nogil:
    """
    #define read_shared(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    #define write_shared(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
    #define add_shared(p, value) __atomic_add_fetch(p, value, __ATOMIC_ACQ_REL)
    """
    Py_ssize_t read_shared(Py_ssize_t* address)
    void write_shared(Py_ssize_t* address, Py_ssize_t value)
    Py_ssize_t add_shared(Py_ssize_t* address, Py_ssize_t value)  # returns the sum

cdef enum:
    SPIN_MICROSECONDS = 500

ctypedef void (*Work)(const void* job, Py_ssize_t piece) noexcept nogil


cdef struct SpinPool:
    Work work
    const void* job
    Py_ssize_t pieces, unclaimed, unfinished
    Py_ssize_t callers  # threads in `do_job`; the first uses the pool, and the others work alone
    Py_ssize_t helpers  # helper threads that are running or have been asked for


cdef inline bint do_a_piece(SpinPool* pool) noexcept nogil:
    """Try to claim a piece of the current job and run it. Return False if none seemed left."""
    if read_shared(&pool.unclaimed) <= 0:
        return False
    cdef Py_ssize_t left = add_shared(&pool.unclaimed, -1)
    if left >= 0:  # then the job cannot end, and be replaced, before this piece is done
        pool.work(pool.job, pool.pieces - 1 - left)
        add_shared(&pool.unfinished, -1)
    return True


cdef inline void do_job(
    SpinPool* pool, Work work, const void* job, Py_ssize_t pieces
) noexcept nogil:
    """Call `work(job, piece)` for each piece, on this thread and any helpers, and wait for all."""
    cdef Py_ssize_t piece
    if add_shared(&pool.callers, 1) == 1:
        pool.work, pool.job, pool.pieces = work, job, pieces
        write_shared(&pool.unfinished, pieces)
        write_shared(&pool.unclaimed, pieces)
        while read_shared(&pool.unfinished):
            if not do_a_piece(pool):
                sched_yield()
    else:
        for piece in range(pieces):
            work(job, piece)
    add_shared(&pool.callers, -1)


cdef inline double microseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3


cdef inline Py_ssize_t reserve_helpers(SpinPool* pool, Py_ssize_t wanted) noexcept nogil:
    """Return how many more threads the caller must start on `help_while_needed`."""
    cdef Py_ssize_t missing = max(wanted - read_shared(&pool.helpers), 0)
    add_shared(&pool.helpers, missing)
    return missing


cdef inline void help_while_needed(SpinPool* pool) noexcept nogil:
    """Run pieces of jobs, until there has been none for SPIN_MICROSECONDS."""
    cdef double last_needed = microseconds()
    while microseconds() - last_needed < SPIN_MICROSECONDS:
        if do_a_piece(pool):
            last_needed = microseconds()
        else:
            sched_yield()
    add_shared(&pool.helpers, -1)
