/* A parent for a worker, which sees to it that nothing the worker starts is left behind. */
#include "children.h"
#include "logs.h"
#include "modes.h"
#include "threads.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRIM_INTERVAL = 100 * MS
};

/* Runs a program, and ends all its descendants when it exits, on SIGTERM, or when abstat dies.
 * Then it ends as the program did. Meanwhile it keeps only the end of each log, of
 * those whose descriptors `logs` lists. Those in `pipes` are left to the program alone. */
int guard(char **argv, char *logs, char *pipes) {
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
        fix_addresses(environ);
        execvp(argv[0], argv);
    }
    if (child <= 0) { /* the fork failed, or the exec */
        perror(argv[0]);
        _exit(EXIT_NOT_FOUND);
    }
    for (long pipe = next_pid(&pipes); pipe; pipe = next_pid(&pipes)) {
        close(pipe);
    }

    int status = 0;
    const struct timespec between_trims = {.tv_nsec = TRIM_INTERVAL};
    while (sigtimedwait(&awaited, NULL, &between_trims) != SIGTERM) {
        if (waitpid(child, &status, WNOHANG) == child) {
            break;
        }
        children_reap_strays(child);
        char *rest = logs;
        for (long log = next_pid(&rest); log; log = next_pid(&rest)) {
            log_trim(log);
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
