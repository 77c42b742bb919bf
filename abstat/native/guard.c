/* Runs one program, and ends all its descendants when it exits, on SIGTERM, or when abstat dies. */
#include "launcher.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int guard(char **argv, bool trim) {
    sigset_t awaited, before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_SETMASK, NULL, &before);
    children_init(0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    pid_t child = fork();
    if (child == 0) {
        die_with_parent();
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(argv[0], argv);
    }
    if (child <= 0) perror(argv[0]), _exit(127);

    int status = 0;
    const struct timespec between_trims = {0, 100 * MS};
    while (sigtimedwait(&awaited, NULL, &between_trims) != SIGTERM) {
        if (waitpid(child, &status, WNOHANG) == child) break;
        children_reap_strays(child);
        if (trim) log_trim(STDERR_FILENO);
    }
    children_sweep(NULL, 0);
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        sigprocmask(SIG_SETMASK, &before, NULL);
        raise(WTERMSIG(status));
    }
    return WEXITSTATUS(status);
}
