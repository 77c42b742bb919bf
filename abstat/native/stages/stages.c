/* Preloaded into a shell that runs a pipeline, since a shell reports only its last stage.
 * It appends each child's wait status, if not zero, to the file that ABSTAT_STAGES names. It
 * takes itself out of the environment, so the stages themselves run as they would without it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *log_path;

/* By hand, because bash has a getenv and an unsetenv of its own, which are not ready yet. */
__attribute__((constructor)) static void start(void) {
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        char *others = strchr(*entry, ':');
        if (!strncmp(*entry, "ABSTAT_STAGES=", 14)) log_path = *entry + 14;
        else if (strncmp(*entry, "LD_PRELOAD=", 11)) *kept++ = *entry;
        else if (others) memmove(*entry + 11, others + 1, strlen(others)), *kept++ = *entry;
    }
    *kept = NULL;
}

static pid_t wait_and_log(pid_t which, int *status, int options, struct rusage *usage) {
    int found = 0;
    pid_t pid = wait4(which, &found, options, usage);
    if (pid <= 0) return pid;
    if (status) *status = found;
    if (found && log_path && (WIFEXITED(found) || WIFSIGNALED(found))) {
        int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        dprintf(log, "%d\n", found);
        close(log);
    }
    return pid;
}

pid_t waitpid(pid_t which, int *status, int options) {
    return wait_and_log(which, status, options, NULL);
}

pid_t wait3(int *status, int options, struct rusage *usage) {
    return wait_and_log(-1, status, options, usage);
}
