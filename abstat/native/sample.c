/* Runs a program, and logs where its threads and its descendants are, a few thousand times a
 * second.
 *
 * An ancestor may read a stopped thread's program counter from /proc, with no privilege. A line of
 * the log is a kind and some nanoseconds: "code", with an offset and a file; "kernel"; "waiting";
 * "blind", where /proc would not say; and lastly "cpu", the total. */
#include "children.h"
#include "modes.h"
#include "threads.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    INTERVAL = 350 * US,  /* between samples, on average */
    TIMER_SLACK = 1 * US, /* by default Linux may add 50 microseconds to each sleep */
    STOP_POLL = 15 * US,  /* between polls of a thread that has been told to stop */
    STOP_POLLS = 2000,
    SLOTS = 4096, /* in each table by id; an id takes its slot from any other */
    MOST_THREADS = 512,
};

/* A line of /proc/PID/maps is "START-END rwxp OFFSET ...". These count from the end of END. */
enum {
    EXECUTE_COLUMN = 3,
    OFFSET_COLUMN = 6
};

static FILE *out;

/* The CPU time that each thread had had when it was last seen. */
static struct account {
    long thread;
    int64_t ran;
} accounts[SLOTS];

/* Each process's /proc/PID/maps, kept until it executes another program or maps more code. */
static struct map {
    long pid;
    ino_t program;
    char *text;
} maps[SLOTS];

static void rest(long nanoseconds) {
    struct timespec span = {.tv_nsec = nanoseconds};
    nanosleep(&span, NULL);
}

/* The CPU time that a thread has had since this was last asked; INTERVAL if Linux will not say. */
static int64_t newly_run(long pid, long thread) {
    char text[96];
    if (!thread_read(pid, thread, "schedstat", text, sizeof text)) {
        return INTERVAL;
    }
    int64_t ran = atoll(text);
    struct account *account = &accounts[thread % SLOTS];
    int64_t before = 0;
    if (account->thread == thread) {
        before = account->ran;
    }
    account->thread = thread;
    account->ran = ran;
    if (ran == 0) {
        return INTERVAL;
    }
    return ran - before;
}

/* Logs the file and offset of an address; false if the map has no code there. */
static bool log_mapped(const char *map, unsigned long address, int64_t ran) {
    const char *line = map;
    while (true) {
        const char *line_end = strchr(line, '\n');
        if (!line_end) {
            return false;
        }
        char *rest;
        unsigned long start = strtoul(line, &rest, 16);
        unsigned long end = strtoul(rest + 1, &rest, 16);
        if (start <= address && address < end && rest[EXECUTE_COLUMN] == 'x') {
            const char *file = rest + strcspn(rest, "/[\n");
            unsigned long offset = strtoul(rest + OFFSET_COLUMN, NULL, 16) + address - start;
            fprintf(out, "code %lld %lu %.*s\n", (long long)ran, offset, (int)(line_end - file),
                    file);
            return true;
        }
        line = line_end + 1;
    }
}

static void log_code(long pid, unsigned long address, int64_t ran) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%ld/exe", pid);
    struct stat program = {0};
    stat(path, &program);
    struct map *map = &maps[pid % SLOTS];
    bool is_current = map->pid == pid && map->program == program.st_ino;
    if (is_current && log_mapped(map->text, address, ran)) {
        return;
    }

    snprintf(path, sizeof path, "/proc/%ld/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file) {
        return;
    }
    free(map->text);
    *map = (struct map){.program = program.st_ino};
    size_t capacity = 0;
    if (getdelim(&map->text, &capacity, '\0', file) > 0) {
        map->pid = pid;
        log_mapped(map->text, address, ran);
    }
    fclose(file);
}

/* Waits for a thread to stop, and logs where it is. Its "syscall" file says "running" until then,
 * and "-1 STACK COUNTER" if it stopped outside a system call. */
static void log_thread(long pid, long thread) {
    char text[256];
    for (int polls = 0; polls < STOP_POLLS; polls++) {
        if (!thread_read(pid, thread, "syscall", text, sizeof text)) {
            fputs("blind 1\n", out);
            return;
        }
        bool is_running = text[0] == 'r';
        if (!is_running) {
            break;
        }
        kill(pid, SIGSTOP); /* again, in case the launcher has given it a new turn */
        rest(STOP_POLL);
    }
    int64_t ran = newly_run(pid, thread);
    if (text[0] == '-') {
        const char *counter = strrchr(text, ' ') + 1;
        log_code(pid, strtoul(counter, NULL, 16), ran);
    } else {
        fprintf(out, "kernel %lld\n", (long long)ran);
    }
}

/* Logs each runnable thread of a process and its descendants, and returns how many there were. */
static int sample_process(long pid) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%ld/task", pid);
    DIR *threads = opendir(path);
    if (!threads) {
        return 0;
    }
    long runnable[MOST_THREADS];
    int own = 0;
    int in_descendants = 0;
    while (own < MOST_THREADS) {
        struct dirent *entry = readdir(threads);
        if (!entry) {
            break;
        }
        long thread = atol(entry->d_name);
        char text[2048];
        if (thread == 0 || !thread_read(pid, thread, "stat", text, sizeof text)) {
            continue;
        }
        if (stat_says_runnable(text)) {
            runnable[own] = thread;
            own++;
        } else {
            newly_run(pid, thread); /* so that its next sample is not charged with this time */
        }
        if (!thread_read(pid, thread, "children", text, sizeof text)) {
            continue;
        }
        char *children = text;
        for (long child = next_pid(&children); child; child = next_pid(&children)) {
            in_descendants += sample_process(child);
        }
    }
    closedir(threads);
    if (own > 0) {
        kill(pid, SIGSTOP);
        for (int i = 0; i < own; i++) {
            log_thread(pid, runnable[i]);
        }
        kill(pid, SIGCONT);
    }
    return own + in_descendants;
}

static bool has_ended(pid_t child) {
    siginfo_t info = {0};
    waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
}

/* On the program's own core, Linux lets the sampler in only now and then. With no other core to go
 * to, it stays. */
static void leave_the_program_its_cores(void) {
    cpu_set_t own;
    cpu_set_t others;
    sched_getaffinity(0, sizeof own, &own);
    memset(&others, 0xff, sizeof others);
    CPU_XOR(&others, &others, &own);
    sched_setaffinity(0, sizeof others, &others);
}

/* Runs a program to its end, logs where it spends its time, and returns its exit code. */
int sample(const char *log, char *program, char **argv) {
    out = fopen(log, "we");
    if (!out) {
        perror(log);
        return EXIT_NOT_FOUND;
    }
    pid_t child = fork();
    if (child == 0) {
        die_with_parent();
        execv(program, argv);
    }
    if (child <= 0) { /* the fork failed, or the exec */
        perror(program);
        _exit(EXIT_NOT_FOUND);
    }
    leave_the_program_its_cores();
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK);
    srand(child);
    int status;
    struct rusage usage;
    int64_t last = now_ns();
    while (wait4(child, &status, WNOHANG, &usage) != child) {
        rest(INTERVAL / 2 + rand() % INTERVAL); /* uneven, so as not to lock on to a loop */
        if (!has_ended(child)) {
            int runnable = sample_process(child);
            if (runnable == 0) {
                fprintf(out, "waiting %lld\n", (long long)(now_ns() - last));
            }
        }
        fflush(out);
        last = now_ns();
    }
    int64_t cpu = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    fprintf(out, "cpu %lld\n", (long long)cpu);
    fclose(out);
    return exit_code_of(status);
}
