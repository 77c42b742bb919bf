/* Runs a program, and logs where its threads and its descendants are, a few thousand times a
 * second.
 *
 * An ancestor may read a stopped thread's program counter from /proc, with no privilege. A line of
 * the log is a kind and some nanoseconds: "code"; "kernel"; "waiting"; "blind", where /proc would
 * not say; and lastly "cpu", the total. The first two go on with places in code, each after a NUL:
 * the program counter, and then every word of the stack that could be a return address. A place is
 * the word's distance up the stack, an offset and a file. */
#include "children.h"
#include "modes.h"
#include "threads.h"

#include <dirent.h>
#include <fcntl.h>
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
    STACK_WORDS = 4096, /* that are read; the callers above those go unseen */
    COUNTER = -1,       /* the distance that the log gives the program counter */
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

/* A stretch of memory that holds code. */
struct range {
    unsigned long start;
    unsigned long end;
    unsigned long offset;
    char *file;
};

/* Each process's code, kept until the process executes another program or maps more code. */
static struct map {
    long pid;
    ino_t program;
    struct range *ranges; /* in order of address */
    size_t count;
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

static int compare_with_range(const void *address, const void *range) {
    unsigned long wanted = *(const unsigned long *)address;
    const struct range *own = range;
    return wanted < own->start ? -1 : wanted >= own->end;
}

static const struct range *range_at(const struct map *map, unsigned long address) {
    if (map->count == 0) {
        return NULL;
    }
    return bsearch(&address, map->ranges, map->count, sizeof *map->ranges, compare_with_range);
}

/* Adds a line of /proc/PID/maps, if the line is for code. */
static void add_range(struct map *map, char *line) {
    char *rest;
    unsigned long start = strtoul(line, &rest, 16);
    unsigned long end = strtoul(rest + 1, &rest, 16);
    if (rest[EXECUTE_COLUMN] != 'x') {
        return;
    }
    struct range *ranges = realloc(map->ranges, (map->count + 1) * sizeof *ranges);
    if (!ranges) {
        return;
    }
    map->ranges = ranges;
    const char *name = rest + strcspn(rest, "/[\n");
    char *file = strndup(name, strcspn(name, "\n"));
    if (file) {
        unsigned long offset = strtoul(rest + OFFSET_COLUMN, NULL, 16);
        ranges[map->count] = (struct range){start, end, offset, file};
        map->count++;
    }
}

/* A process's map, which is read again if it has no code at the program counter. */
static const struct map *map_of(long pid, unsigned long counter) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%ld/exe", pid);
    struct stat program = {0};
    stat(path, &program);
    struct map *map = &maps[pid % SLOTS];
    if (map->pid == pid && map->program == program.st_ino && range_at(map, counter)) {
        return map;
    }

    for (size_t i = 0; i < map->count; i++) {
        free(map->ranges[i].file);
    }
    *map = (struct map){.pid = pid, .program = program.st_ino, .ranges = map->ranges};
    snprintf(path, sizeof path, "/proc/%ld/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file) {
        return map;
    }
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        add_range(map, line);
    }
    free(line);
    fclose(file);
    return map;
}

static void log_place(const struct map *map, long distance, unsigned long address) {
    const struct range *range = range_at(map, address);
    if (range) {
        unsigned long offset = range->offset + address - range->start;
        fprintf(out, "%c%ld %lu %s", '\0', distance, offset, range->file);
    }
}

/* Logs the program counter, and the words of the stack that point at code. */
static void log_places(long pid, unsigned long stack, unsigned long counter) {
    const struct map *map = map_of(pid, counter);
    if (!range_at(map, counter)) {
        return;
    }
    log_place(map, COUNTER, counter);
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%ld/mem", pid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        return;
    }
    static unsigned long words[STACK_WORDS];
    ssize_t size = pread(memory, words, sizeof words, stack); /* short, at the stack's end */
    close(memory);
    for (long distance = 0; distance < size; distance += sizeof *words) {
        log_place(map, distance, words[distance / sizeof *words]);
    }
}

/* Waits for a thread to stop, and logs where it is. Its "syscall" file says "running" until then,
 * and then ends in "STACK COUNTER". It starts with -1 if the thread is outside a system call. */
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
    fprintf(out, "%s %lld", text[0] == '-' ? "code" : "kernel", (long long)ran);
    char *counter = strrchr(text, ' ');
    if (counter) {
        *counter = '\0';
        const char *stack = strrchr(text, ' ');
        log_places(pid, stack ? strtoul(stack, NULL, 16) : 0, strtoul(counter + 1, NULL, 16));
    }
    fputc('\n', out);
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
