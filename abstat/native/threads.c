/* Polling which of a job's threads are ready to run. */
#include "threads.h"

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

static void note_if_busiest(struct run *run, long pid, long thread) {
    char text[96];
    if (!thread_read(pid, thread, "schedstat", text, sizeof text)) {
        return;
    }
    char *rest;
    int64_t ran = strtoll(text, &rest, 10);
    if (ran > run->busiest_ran) {
        run->busiest_ran = ran;
        run->busiest_delay = strtoll(rest, NULL, 10);
    }
}

/* Adds the runnable threads of a process and its descendants to `found`, up to `enough`. */
static int count_runnable(struct run *run, long pid, int found, int enough) {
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
            if (enough > 1) {
                note_if_busiest(run, pid, thread);
            }
        }
        if (found >= enough || !thread_read(pid, thread, "children", text, sizeof text)) {
            continue;
        }
        char *children = text;
        for (long child = next_pid(&children); child && found < enough;
             child = next_pid(&children)) {
            found = count_runnable(run, child, found, enough);
        }
    }
    closedir(threads);
    return found;
}

/* Counts the run's runnable threads up to `enough`, and adds what it finds to the run's accounts.
 * If there are none, the run is taken to have slept for the time that this poll stands for. */
void threads_poll(struct run *run, int enough, int64_t stands_for) {
    int runnable = count_runnable(run, run->pid, 0, enough);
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

/* A family that is only this process, which has never had a child. */
void family_of_one(pid_t pid, struct family *family) {
    *family = (struct family){.pids = {pid}, .count = 1, .signature = pid};
}

/* The page faults of a process's reaped children, which grow with each one. */
static int64_t faults_in_children(const char *stat) {
    long long faults = 0;
    const char *name_end = strrchr(stat, ')');
    if (name_end) {
        sscanf(name_end, ") %*c %*d %*d %*d %*d %*d %*u %*u %lld", &faults);
    }
    return faults;
}

static void add_to_family(long pid, struct family *family) {
    if (family->count == MOST_PROCESSES) {
        family->signature += now_ns(); /* too many to follow, so it never seems unchanged */
        return;
    }
    family->pids[family->count++] = pid;
    family->signature += pid;
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%ld/task", pid);
    DIR *threads = opendir(path);
    if (!threads) {
        return;
    }
    for (struct dirent *entry = readdir(threads); entry; entry = readdir(threads)) {
        long thread = atol(entry->d_name);
        char text[2048];
        bool needs_stat = thread == pid || (thread != 0 && !family->is_awake);
        if (needs_stat && thread_read(pid, thread, "stat", text, sizeof text)) {
            family->is_awake |= stat_says_runnable(text);
            if (thread == pid) {
                family->signature += faults_in_children(text);
            }
        }
        if (thread != 0 && thread_read(pid, thread, "children", text, sizeof text)) {
            char *children = text;
            for (long child = next_pid(&children); child; child = next_pid(&children)) {
                add_to_family(child, family);
            }
        }
    }
    closedir(threads);
}

/* Finds a process and its descendants, as they are now. */
void family_poll(pid_t pid, struct family *family) {
    *family = (struct family){0};
    add_to_family(pid, family);
}

/* The CPU time so far of those of a family's processes that are still there. */
int64_t family_cpu_time(const struct family *family) {
    int64_t total = 0;
    for (int i = 0; i < family->count; i++) {
        clockid_t clock;
        struct timespec time;
        if (clock_getcpuclockid(family->pids[i], &clock) == 0 && clock_gettime(clock, &time) == 0) {
            total += time.tv_sec * (int64_t)SECOND + time.tv_nsec;
        }
    }
    return total;
}

/* Updates how long the run's main thread has had a core, and how long it has waited for one. */
void threads_read_delay(struct run *run) {
    if (run->schedstat < 0) {
        char path[PROC_PATH_SIZE];
        snprintf(path, sizeof path, "/proc/%d/schedstat", (int)run->pid);
        run->schedstat = open(path, O_RDONLY | O_CLOEXEC);
    }
    char text[96];
    ssize_t size = pread(run->schedstat, text, sizeof text - 1, 0);
    if (size <= 0) {
        return;
    }
    text[size] = '\0';
    char *rest;
    run->ran = strtoll(text, &rest, 10);
    run->delay = strtoll(rest, NULL, 10);
}
