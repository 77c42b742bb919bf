/* Preloaded into a shell that runs a pipeline, since a shell reports only its last stage.
 * It appends each child's wait status, if not zero, to the file that ABSTAT_STAGES names. It
 * takes itself out of the environment, so the stages themselves run as they would without it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_VARIABLE "ABSTAT_STAGES="
#define PRELOAD_VARIABLE "LD_PRELOAD="

static const char *log_path;

/* The value in a NAME=VALUE entry, or NULL if it does not start with this NAME=. */
static char *value_of(char *entry, const char *variable) {
    if (strncmp(entry, variable, strlen(variable)) != 0) {
        return NULL;
    }
    return entry + strlen(variable);
}

/* Edits the environment by hand, because bash has a getenv and an unsetenv of its own, which are
 * not ready yet. */
__attribute__((constructor)) static void start(void) {
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        char *log = value_of(*entry, LOG_VARIABLE);
        if (log) {
            log_path = log;
            continue;
        }
        char *libraries = value_of(*entry, PRELOAD_VARIABLE);
        if (libraries) {
            /* This library is the first, and any others are the user's. */
            char *colon = strchr(libraries, ':');
            if (!colon) {
                continue;
            }
            char *others = colon + 1;
            memmove(libraries, others, strlen(others) + 1);
        }
        *kept = *entry;
        kept++;
    }
    *kept = NULL;
}

static pid_t wait_and_log(pid_t which, int *status, int options, struct rusage *usage) {
    int found = 0;
    pid_t pid = wait4(which, &found, options, usage);
    if (pid <= 0) {
        return pid;
    }
    if (status) {
        *status = found;
    }
    bool has_ended = WIFEXITED(found) || WIFSIGNALED(found);
    if (has_ended && found != 0 && log_path) {
        int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
        dprintf(log, "%d\n", found);
        close(log);
    }
    return pid;
}

/* Stands in for libc's waitpid, by which bash waits. */
pid_t waitpid(pid_t which, int *status, int options) {
    return wait_and_log(which, status, options, NULL);
}

/* Stands in for libc's wait3, by which dash waits. */
pid_t wait3(int *status, int options, struct rusage *usage) {
    return wait_and_log(-1, status, options, usage);
}
