"""Plain numbers from lines of text, several times faster than numpy.loadtxt."""

from cpython.conversion cimport PyOS_string_to_double
from libc.stdint cimport uint64_t
from libc.string cimport memchr

cdef double POWERS_OF_TEN[23]
for exponent in range(23):
    POWERS_OF_TEN[exponent] = float(10 ** <object>exponent)


cdef inline bint is_blank(char character) noexcept:
    return character == c" " or character == c"\t"


cdef int parse(const char *start, const char *end, double *value) except -1:
    """Whether all the text from start to end is a number."""
    cdef const char *at = start + (start < end and (start[0] == c"-" or start[0] == c"+"))
    cdef const char *point = NULL
    cdef char *stop
    cdef uint64_t whole = 0
    cdef int digits = 0
    while at < end:
        if c"0" <= at[0] <= c"9":
            whole = whole * 10 + (at[0] - c"0")
            digits += 1
        elif at[0] == c"." and point == NULL:
            point = at
        else:
            break
        at += 1
    if not digits:
        return False
    if at < end or digits > 15:
        value[0] = PyOS_string_to_double(start, &stop, NULL)
        return stop == end
    # Both are exact as doubles, so their quotient is rounded once, and correctly.
    value[0] = whole / POWERS_OF_TEN[end - point - 1 if point else 0]
    if start[0] == c"-":
        value[0] = -value[0]
    return True


def scan(
    bytes text,
    bytes delimiter,
    const int[::1] slots,
    double[:, ::1] table,
    bint closed,
    Py_ssize_t longest_line,
):
    """Put each line's field number i in column slots[i] of `table`, or skip it if that is -1.

    An empty `delimiter` means runs of blanks. `closed` forbids fields past the last slot.
    Returns the number of rows, or None if any line is not that plain.
    """
    cdef const char *at = text
    cdef const char *end = at + len(text)
    cdef const char *line_end
    cdef const char *field_end
    cdef const char *last
    cdef char mark = delimiter[0] if delimiter else 0
    cdef Py_ssize_t rows = 0, field
    while at < end:
        line_end = <const char *>memchr(at, c"\n", end - at)
        if line_end == NULL:
            line_end = end
        if line_end - at > longest_line:
            return None
        if line_end > at:
            for field in range(slots.shape[0]):
                while at < line_end and at[0] != mark and is_blank(at[0]):
                    at += 1
                if at >= line_end:
                    return None
                field_end = at
                while field_end < line_end and not (
                    field_end[0] == mark if mark else is_blank(field_end[0])
                ):
                    field_end += 1
                last = field_end
                while last > at and is_blank(last[-1]):
                    last -= 1
                if slots[field] >= 0 and not parse(at, last, &table[rows, slots[field]]):
                    return None
                at = field_end + (field_end < line_end)
            while closed and at < line_end:
                if not is_blank(at[0]) and at[0] != mark:
                    return None
                at += 1
            rows += 1
        at = line_end + 1
    return rows
