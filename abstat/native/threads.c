/* Polling which of a job's threads are ready to run. */
#include "launcher.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reads one of a thread's files in /proc as a string; false if it is empty or cannot be read. */
bool thread_read(long pid, long thread, const char *name, char *text, size_t size) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/%s", pid, thread, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    ssize_t got = read(fd, text, size - 1);
    close(fd);
    if (got <= 0) {
        return false;
    }
    text[got] = '\0';
    return true;
}

/* Whether a thread's "stat" file, which begins "ID (NAME) STATE", has it ready to run. */
bool stat_says_runnable(const char *stat) {
    const char *name_end = strrchr(stat, ')');
    return name_end && strncmp(name_end, ") R", strlen(") R")) == 0;
}

/* Takes the next id from the text of a "children" file; 0 at its end. */
long next_pid(char **list) {
    return strtol(*list, list, 10);
}

/* Adds the runnable threads of a process and its descendants to `found`, up to `enough`. */
static int count_runnable(long pid, int found, int enough) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%ld/task", pid);
    DIR *threads = opendir(path);
    if (!threads) {
        return found;
    }
    while (found < enough) {
        struct dirent *entry = readdir(threads);
        if (!entry) {
            break;
        }
        long thread = atol(entry->d_name);
        if (thread == 0) {
            continue; /* "." or ".." */
        }
        char text[2048];
        if (thread_read(pid, thread, "stat", text, sizeof text) && stat_says_runnable(text)) {
            found++;
        }
        if (found >= enough || !thread_read(pid, thread, "children", text, sizeof text)) {
            continue;
        }
        char *children = text;
        for (long child = next_pid(&children); child && found < enough;
             child = next_pid(&children)) {
            found = count_runnable(child, found, enough);
        }
    }
    closedir(threads);
    return found;
}

/* Counts the run's runnable threads up to `enough`, and adds what it finds to the run's accounts.
 * If there are none, the run is taken to have slept for the time that this poll stands for. */
void threads_poll(struct run *run, int enough, int64_t stands_for) {
    int runnable = count_runnable(run->pid, 0, enough);
    run->polls++;
    if (runnable == 0) {
        run->asleep += stands_for;
    } else {
        run->polls_awake++;
    }
    if (runnable > 1) {
        run->polls_crowded++;
    }
}
