/* Writes the entries of the log that watch.h describes. */
#include "watch.h"

FILE *entries;
bool is_noting_failure;

/* Whether an entry says less if its call fails. A failed read still learns something. */
static bool depends_on_success(enum entry kind) {
    return kind == WROTE || kind == BOUND || kind == CONNECTED || kind == USED_IO_URING;
}

void note(enum entry kind, const char *text) {
    if (!is_noting_failure) {
        fprintf(entries, "%c%s%c", kind, text, '\0');
    } else if (depends_on_success(kind)) {
        fprintf(entries, "%c%c%s%c", FAILED, kind, text, '\0');
    }
}
