/* A look at which of a job's threads are ready to run. */
#include "launcher.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool read_text(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    ssize_t got = read(fd, text, size - 1);
    close(fd);
    text[got > 0 ? got : 0] = 0;
    return got > 0;
}

/* Adds the runnable threads of a process and its descendants to `found`, up to `enough`. */
static int count_runnable(long pid, int found, int enough) {
    char path[80], text[2048];
    snprintf(path, sizeof path, "/proc/%ld/task", pid);
    DIR *threads = opendir(path);
    if (!threads) return found;
    for (struct dirent *entry; found < enough && (entry = readdir(threads));) {
        long thread = atol(entry->d_name);
        if (!thread) continue;
        snprintf(path, sizeof path, "/proc/%ld/task/%ld/stat", pid, thread);
        char *name_end = read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
        if (name_end && !strncmp(name_end, ") R", 3)) found++;
        snprintf(path, sizeof path, "/proc/%ld/task/%ld/children", pid, thread);
        if (found >= enough || !read_text(path, text, sizeof text)) continue;
        char *next = text;
        for (long child; found < enough && (child = strtol(next, &next, 10));)
            found = count_runnable(child, found, enough);
    }
    closedir(threads);
    return found;
}

void threads_look(struct run *run, int enough, int64_t stands_for) {
    int runnable = count_runnable(run->pid, 0, enough);
    if (!runnable) run->asleep += stands_for;
    run->looks++;
    run->looks_awake += runnable > 0;
    run->looks_crowded += runnable > 1;
}
