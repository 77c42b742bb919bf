/* A parent for a worker, which sees to it that nothing the worker starts is left behind. */
#include "children.h"
#include "logs.h"
#include "modes.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRIM_INTERVAL = 100 * MS
};

/* Runs a program, and ends all its descendants when it exits, on SIGTERM, or when abstat dies.
 * Then it ends as the program did. With `trim`, it keeps only the end of stderr meanwhile. */
int guard(char **argv, bool trim) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGCHLD);
    sigset_t before;
    sigprocmask(SIG_SETMASK, NULL, &before);
    children_init(0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    pid_t child = fork();
    if (child == 0) {
        die_with_parent();
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(argv[0], argv);
    }
    if (child <= 0) { /* the fork failed, or the exec */
        perror(argv[0]);
        _exit(EXIT_NOT_FOUND);
    }

    int status = 0;
    const struct timespec between_trims = {.tv_nsec = TRIM_INTERVAL};
    while (sigtimedwait(&awaited, NULL, &between_trims) != SIGTERM) {
        if (waitpid(child, &status, WNOHANG) == child) {
            break;
        }
        children_reap_strays(child);
        if (trim) {
            log_trim(STDERR_FILENO);
        }
    }
    children_sweep(NULL, 0);
    if (WIFSIGNALED(status)) {
        const struct rlimit no_core_dump = {0};
        setrlimit(RLIMIT_CORE, &no_core_dump);
        sigprocmask(SIG_SETMASK, &before, NULL);
        raise(WTERMSIG(status));
    }
    return WEXITSTATUS(status);
}
