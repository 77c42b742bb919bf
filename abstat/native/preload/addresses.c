/* Moves a program's libraries and heap by the amounts that ABSTAT_ADDRESSES draws.
 *
 * The launcher has turned Linux's own drawing off, so programs with one number get the same
 * addresses. This library is named in LD_AUDIT, which loads it before any other. It uses no C
 * library, since that would be loaded a second time. */
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../addresses.h"

enum {
    PAGE = 4096,
    PAGES_DRAWN = 8192, /* for the libraries, and for the heap: up to 32 MiB of addresses each */
    LARGEST_STEP = 256 * PAGE, /* Linux would align a mapping of 2 MiB */
    LARGEST_PAGE = 65536,
};

static long call(long number, long address, long size, long flags) {
#if defined(__x86_64__)
    register long in_r10 __asm__("r10") = flags;
    register long in_r8 __asm__("r8") = -1;
    register long in_r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(address), "S"(size), "d"(PROT_NONE), "r"(in_r10), "r"(in_r8), "r"(in_r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x0 __asm__("x0") = address;
    register long x1 __asm__("x1") = size;
    register long x2 __asm__("x2") = PROT_NONE;
    register long x3 __asm__("x3") = flags;
    register long x4 __asm__("x4") = -1;
    register long x5 __asm__("x5") = 0;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
#else
    return 0; /* machine/addresses.py does not load it here */
#endif
}

static unsigned long draw_in(char **variables) {
    for (; *variables; variables++) {
        const char *text = *variables;
        const char *name = ADDRESSES_VARIABLE "=";
        while (*name && *text == *name) {
            text++;
            name++;
        }
        if (*name) {
            continue;
        }
        unsigned long draw = 0;
        for (; '0' <= *text && *text <= '9'; text++) {
            draw = 10 * draw + (*text - '0');
        }
        return draw;
    }
    return 0;
}

/* Takes up addresses, and no memory, so it is not done where those are limited. Later mappings go
 * below. */
static void move_libraries(long size) {
    struct rlimit addresses = {0};
    call(SYS_getrlimit, RLIMIT_AS, (long)&addresses, 0);
    if (addresses.rlim_cur != RLIM_INFINITY) {
        return;
    }
    for (; size > 0; size -= LARGEST_STEP) {
        long step = size < LARGEST_STEP ? size : LARGEST_STEP;
        call(SYS_mmap, 0, step, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    }
}

/* What is skipped is unmapped, or the heap's first page could be made a huge one. */
static void move_heap(long size) {
    long start = (call(SYS_brk, 0, 0, 0) + LARGEST_PAGE - 1) & -(long)LARGEST_PAGE;
    long end = start + size;
    if (call(SYS_brk, end, 0, 0) == end) {
        call(SYS_munmap, start, size, 0);
    }
}

__attribute__((constructor)) static void start(int count, char **arguments, char **variables) {
    unsigned long draw = draw_in(variables);
    move_libraries(draw % PAGES_DRAWN * PAGE);
    move_heap(draw / PAGES_DRAWN % PAGES_DRAWN * PAGE);
}

/* With this answer, the loader unloads the library again, and audits nothing. */
unsigned la_version(unsigned version) {
    return 0;
}
