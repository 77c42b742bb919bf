/* Runs a program, and logs where its threads and its descendants are, a few thousand times a second.
 *
 * An ancestor may read a stopped thread's program counter from /proc, with no privilege. A line of
 * the log is a kind and some nanoseconds: "code", with an offset and a file; "kernel"; "waiting";
 * "blind", where /proc would not say; and lastly "cpu", the total. */
#include "launcher.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INTERVAL = 350000, STOP_POLL = 15000, STOP_POLLS = 2000, SLOTS = 4096, MOST_THREADS = 512 };

static FILE *out;
static struct { long thread; int64_t ran; } accounts[SLOTS];
static struct { long pid; ino_t program; char *text; } maps[SLOTS];

static void rest(long nanoseconds) { nanosleep(&(struct timespec){0, nanoseconds}, NULL); }

static bool read_about(long pid, long thread, const char *what, char *text, size_t size) {
    char path[80];
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/%s", pid, thread, what);
    return read_text(path, text, size);
}

/* The CPU time that a thread has had since this was last asked. */
static int64_t newly_run(long pid, long thread) {
    char text[96];
    if (!read_about(pid, thread, "schedstat", text, sizeof text)) return INTERVAL;
    int64_t ran = atoll(text), slot = thread % SLOTS;
    int64_t before = accounts[slot].thread == thread ? accounts[slot].ran : 0;
    accounts[slot].thread = thread, accounts[slot].ran = ran;
    return ran ? ran - before : INTERVAL;
}

static bool log_mapped(const char *text, unsigned long address, int64_t ran) {
    for (const char *end; text && (end = strchr(text, '\n')); text = end + 1) {
        char *rest;
        unsigned long start = strtoul(text, &rest, 16), stop = strtoul(rest + 1, &rest, 16);
        if (address < start || address >= stop || rest[3] != 'x') continue;
        const char *file = rest + strcspn(rest, "/[\n");
        unsigned long offset = strtoul(rest + 6, NULL, 16) + address - start;
        fprintf(out, "code %lld %lu %.*s\n", (long long)ran, offset, (int)(end - file), file);
        return true;
    }
    return false;
}

static void log_code(long pid, unsigned long address, int64_t ran) {
    char path[64];
    struct stat program = {0};
    snprintf(path, sizeof path, "/proc/%ld/exe", pid);
    stat(path, &program);
    int slot = pid % SLOTS;
    bool current = maps[slot].pid == pid && maps[slot].program == program.st_ino;
    if (current && log_mapped(maps[slot].text, address, ran)) return;
    snprintf(path, sizeof path, "/proc/%ld/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file) return;
    free(maps[slot].text);
    maps[slot].pid = pid, maps[slot].program = program.st_ino, maps[slot].text = NULL;
    if (getdelim(&maps[slot].text, &(size_t){0}, 0, file) > 0) log_mapped(maps[slot].text, address, ran);
    else maps[slot].pid = 0;
    fclose(file);
}

static void log_thread(long pid, long thread) {
    char text[256];
    for (int polls = 0; polls < STOP_POLLS; polls++) {
        if (!read_about(pid, thread, "syscall", text, sizeof text)) {
            fputs("blind 1\n", out);
            return;
        }
        if (*text != 'r') break;
        kill(pid, SIGSTOP); /* again, in case the launcher has given it a new turn */
        rest(STOP_POLL);
    }
    int64_t ran = newly_run(pid, thread);
    if (*text == '-') log_code(pid, strtoul(strrchr(text, ' ') + 1, NULL, 16), ran);
    else fprintf(out, "kernel %lld\n", (long long)ran);
}

/* Returns how many threads of a process and its descendants were ready to run. */
static int look(long pid) {
    char path[64], text[2048];
    snprintf(path, sizeof path, "/proc/%ld/task", pid);
    DIR *threads = opendir(path);
    if (!threads) return 0;
    long ready[MOST_THREADS];
    int own = 0, others = 0;
    for (struct dirent *entry; own < MOST_THREADS && (entry = readdir(threads));) {
        long thread = atol(entry->d_name);
        if (!thread || !read_about(pid, thread, "stat", text, sizeof text)) continue;
        char *name_end = strrchr(text, ')');
        if (name_end && name_end[2] == 'R') ready[own++] = thread;
        else newly_run(pid, thread);
        if (!read_about(pid, thread, "children", text, sizeof text)) continue;
        char *next = text;
        for (long child; (child = strtol(next, &next, 10));) others += look(child);
    }
    closedir(threads);
    if (!own) return others;
    kill(pid, SIGSTOP);
    for (int i = 0; i < own; i++) log_thread(pid, ready[i]);
    kill(pid, SIGCONT);
    return own + others;
}

static long long nanoseconds(struct timeval time) {
    return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

int sample(const char *log, char *program, char **argv) {
    if (!(out = fopen(log, "we"))) return perror(log), 127;
    pid_t child = fork();
    if (child == 0) {
        die_with_parent();
        execv(program, argv);
    }
    if (child <= 0) perror(program), _exit(127);
    prctl(PR_SET_TIMERSLACK, 1000);
    srand(child);
    int status;
    struct rusage usage;
    for (int64_t last = now_ns(); wait4(child, &status, WNOHANG, &usage) != child; last = now_ns()) {
        rest(INTERVAL / 2 + rand() % INTERVAL); /* uneven, so as not to lock on to a loop */
        siginfo_t ended = {0};
        waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT);
        if (!ended.si_pid && !look(child)) fprintf(out, "waiting %lld\n", (long long)(now_ns() - last));
        fflush(out);
    }
    fprintf(out, "cpu %lld\n", nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime));
    fclose(out);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
