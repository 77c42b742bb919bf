"""The timing loop for C kernels."""

from libc.stdint cimport int64_t, uint64_t
from posix.dlfcn cimport RTLD_NOW, dlerror, dlopen, dlsym

cdef extern from "chain.h" nogil:
    int64_t now_ns()
    void chain_fence()

ctypedef uint64_t (*kernel_t)(uint64_t) noexcept nogil
ctypedef void (*setup_t)() noexcept nogil


cdef uint64_t nothing(uint64_t call) noexcept nogil:
    return call


cdef class Loop:
    """Calls `uint64_t name(uint64_t)` from a library, or an empty function if none is given."""

    cdef kernel_t kernel
    cdef uint64_t called

    def __init__(self, bytes library=None, bytes name=None):
        self.kernel = nothing
        if library is None:
            return
        cdef void *handle = dlopen(library, RTLD_NOW)
        if handle == NULL:
            raise OSError(dlerror().decode(errors="replace"))
        cdef void *found = dlsym(handle, name)
        if found == NULL:
            raise LookupError(f"no exported function {name.decode()}: is it static, or C++?")
        self.kernel = <kernel_t>found
        cdef bytes setup_name = name + b"_setup"
        found = dlsym(handle, setup_name)
        if found != NULL:
            (<setup_t>found)()

    def once(self):
        """What one call returns."""
        self.called += 1
        return self.kernel(self.called)

    def __call__(self, uint64_t calls):
        """Seconds taken by this many calls."""
        cdef kernel_t kernel = self.kernel
        cdef uint64_t call = self.called, last = self.called + calls
        cdef int64_t start, end
        with nogil:
            start = now_ns()
            while call < last:
                call += 1
                kernel(call)
                # Otherwise the core overlaps one call with the next, and each reads too cheap.
                chain_fence()
            end = now_ns()
        self.called = last
        return (end - start) * 1e-9
