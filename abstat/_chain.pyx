"""The dependency chain: instructions of known latency, timed to give the core's frequency."""

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_THREAD_CPUTIME_ID
from posix.types cimport clockid_t

cdef extern from "chain.h" nogil:
    int CHAIN_SUPPORTED
    int CHAIN_LINKS
    int64_t clock_ns(clockid_t clock)
    int64_t now_ns()
    int64_t chain_time(int multiply, int64_t turns)
    double chain_probe(int latency, int64_t cycles)

cdef int64_t SHORTEST_INTERRUPT = 1500  # ns; far longer than a reading of the clock

SUPPORTED = bool(CHAIN_SUPPORTED)
LINKS = CHAIN_LINKS


def time_chain(bint multiply, int64_t turns):
    """Nanoseconds taken by `turns` times LINKS dependent adds or multiplies."""
    cdef int64_t elapsed
    with nogil:
        elapsed = chain_time(multiply, turns)
    return elapsed


def probe(int latency, int64_t cycles):
    """This core's frequency in GHz, given a multiply's latency; 0 if the timer is too coarse."""
    if latency < 1:
        raise ValueError("latency must be at least one cycle")
    return chain_probe(latency, cycles)


def interrupted_share(int64_t nanoseconds):
    """Spin, and return the part of this thread's CPU time in which its code stood still."""
    cdef int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), start = now_ns()
    cdef int64_t before = start, now, running = 0
    while before - start < nanoseconds:
        now = now_ns()
        if now - before < SHORTEST_INTERRUPT:
            running += now - before
        before = now
    cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu
    return 1 - <double>running / cpu if cpu > running else 0.0
