"""The dependency chain: instructions of known latency, timed to give the core's frequency."""

from libc.stdint cimport int64_t

cdef extern from "chain.h" nogil:
    int CHAIN_SUPPORTED
    int CHAIN_LINKS
    int64_t chain_time(int multiply, int64_t turns)
    double chain_probe(int latency, int64_t cycles)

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
