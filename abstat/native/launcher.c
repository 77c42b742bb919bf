/* The launcher spawns, times and reaps commands for abstat. It is a program of its own because
 * a child's peak memory starts at its parent's, and because it can clean up after abstat dies.
 * machine/launcher.py is the other end of its two pipes.
 *
 *   _launcher CONTROL_FD REPLY_FD    serve until the control pipe closes
 *   _launcher guard LOGS PIPES PROGRAM...  run a program, none of whose descendants outlives it
 *   _launcher watch LOG NS PROGRAM ARGV...  run a program, and log what it touches
 *   _launcher sample LOG PROGRAM ARGV...    run a program, and log where it spends its time
 *   _launcher spin                   keep a core busy until its parent dies
 *
 * A request is a 32-bit size and that many bytes of NUL-terminated fields. The reply is a line
 * of name=value fields for each run, and then "done". An empty request cancels whatever is
 * running, and is answered with "idle". */
#include "children.h"
#include "counters.h"
#include "modes.h"
#include "race.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUN_VARIABLE "ABSTAT_RUN="

enum {
    /* Turns of the chain in one call: about 64 microseconds at 3 GHz. */
    SPINNING_TURNS = 1000,
    /* Room for a whole block's reply, so that abstat is not woken in the middle of one. */
    REPLY_BUFFER_SIZE = 1 << 16,
    /* For what hooks left running to end by itself, after SIGTERM. */
    CLOSING_GRACE = SECOND,
};

static char *cursor; /* the request's next field */

static char *next_field(void) {
    char *start = cursor;
    cursor += strlen(cursor) + 1;
    return start;
}

static int64_t next_number(void) {
    return strtoll(next_field(), NULL, 10);
}

static bool next_flag(void) {
    return next_number() != 0;
}

/* Zeroed room for `count` items and one more, which ends a list or a string. */
static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) {
        exit(EXIT_MISUSED);
    }
    return memory;
}

static char **next_strings(void) {
    int64_t count = next_number();
    char **list = allocate(count, sizeof *list);
    for (int64_t i = 0; i < count; i++) {
        list[i] = next_field();
    }
    return list;
}

/* Points the job's ABSTAT_RUN at a buffer of its own, so that it can be counted up. */
static void adopt_run_variable(struct job *job) {
    size_t prefix = strlen(RUN_VARIABLE);
    for (char **variable = job->envp; *variable; variable++) {
        if (strncmp(*variable, RUN_VARIABLE, prefix) == 0) {
            job->first_number = atoll(*variable + prefix);
            *variable = job->run_variable;
        }
    }
}

static void parse_job(struct job *job) {
    job->length = next_number();
    job->trim = next_flag();
    job->clock = next_number();
    job->clock_file = next_field();
    job->directory = next_field();
    for (int i = 0; i < STREAMS; i++) {
        job->streams[i] = next_field();
    }
    job->program = next_field();
    job->argv = next_strings();
    job->envp = next_strings();
    adopt_run_variable(job);
    int64_t ok_count = next_number();
    for (int64_t i = 0; i < ok_count; i++) {
        uint8_t code = next_number();
        job->ok_exit[code] = true;
    }
}

/* The request points into `fields`, which must outlive it. */
static struct request parse_request(char *fields) {
    struct request request = {0};
    cursor = fields;
    request.hook = next_flag();
    request.poll = next_number();
    request.runs = next_number();
    request.latency = next_number();
    request.timeout = next_number();
    request.turn = next_number();
    request.stop = next_number();
    request.sleepless = next_flag();
    request.warm = next_number();
    request.event_count = next_number();
    for (int i = 0; i < request.event_count; i++) {
        request.events[i].type = next_number();
        request.events[i].config = next_number();
    }
    request.job_count = next_number();
    request.jobs = allocate(request.job_count, sizeof *request.jobs);
    for (int i = 0; i < request.job_count; i++) {
        parse_job(&request.jobs[i]);
    }
    return request;
}

static void free_request(struct request *request) {
    for (int i = 0; i < request->job_count; i++) {
        free(request->jobs[i].argv);
        free(request->jobs[i].envp);
    }
    free(request->jobs);
}

/* Zero is every field's default, and is left out. */
static void report_field(FILE *reply, const char *name, int64_t value) {
    if (value != 0) {
        fprintf(reply, "%s=%" PRId64 " ", name, value);
    }
}

/* The names are those of Run, in machine/processes.py. */
static void report(FILE *reply, int job, const struct run *run) {
    report_field(reply, "job", job);
    report_field(reply, "ending", run->ending);
    report_field(reply, "status", run->status);
    report_field(reply, "turns", run->turns);
    report_field(reply, "overlap", run->overlap);
    report_field(reply, "overhead", run->overhead);
    report_field(reply, "delay", run->delay);
    report_field(reply, "ran", run->ran);
    report_field(reply, "asleep", run->asleep);
    report_field(reply, "logged", run->logged);
    report_field(reply, "probing", run->probing);
    report_field(reply, "pauses", run->pauses);
    report_field(reply, "missed_stops", run->missed_stops);
    report_field(reply, "own_time", run->own_time);
    report_field(reply, "orphans", run->orphans);
    report_field(reply, "looks", run->polls);
    report_field(reply, "looks_awake", run->polls_awake);
    report_field(reply, "looks_crowded", run->polls_crowded);
    report_field(reply, "busiest_ran", run->busiest_ran);
    report_field(reply, "busiest_delay", run->busiest_delay);
    report_field(reply, "user", run->user);
    report_field(reply, "system", run->system);
    report_field(reply, "rss", run->rss);
    report_field(reply, "sleeps", run->sleeps - run->exec_stops);
    report_field(reply, "preemptions", run->preemptions);
    report_field(reply, "minor_faults", run->minor_faults);
    report_field(reply, "major_faults", run->major_faults);
    report_field(reply, "reads", run->reads);
    if (run->probed > 0) {
        report_field(reply, "hz", (int64_t)(SECOND * run->cycles / run->probed));
    }
    report_field(reply, "counting", run->counting);
    report_field(reply, "cycles", run->counts[0]);
    report_field(reply, "instructions", run->counts[1]);
    fputc('\n', reply);
}

static bool ended_well(const struct job *job, const struct run *run) {
    return run->ending == EXITED && WIFEXITED(run->status) &&
           job->ok_exit[WEXITSTATUS(run->status)];
}

/* Makes the request's runs and reports each. It stops early at a failure, or if abstat speaks. */
static void serve(const struct request *request, FILE *reply) {
    keep_busy(request->warm);
    struct run *runs = allocate(request->job_count, sizeof *runs);
    bool all_well = true;
    for (int64_t done = 0; all_well && done < request->runs; done++) {
        if (control_is_readable()) {
            break;
        }
        for (int i = 0; i < request->job_count; i++) {
            struct job *job = &request->jobs[i];
            snprintf(job->run_variable, sizeof job->run_variable, RUN_VARIABLE "%" PRId64,
                     job->first_number + done);
        }
        counters_open(request);
        race(request, runs);
        counters_close();
        for (int i = 0; i < request->job_count; i++) {
            if (!ended_well(&request->jobs[i], &runs[i])) {
                all_well = false;
            }
            report(reply, i, &runs[i]);
        }
    }
    free(runs);
}

static bool read_exactly(int fd, void *into, size_t size) {
    size_t have = 0;
    while (have < size) {
        ssize_t got = read(fd, (char *)into + have, size - have);
        if (got <= 0) {
            return false;
        }
        have += got;
    }
    return true;
}

/* Answers requests until the control pipe closes, and then ends all that they started. */
static void serve_until_closed(int control_fd, int reply_fd) {
    fcntl(control_fd, F_SETFD, FD_CLOEXEC);
    fcntl(reply_fd, F_SETFD, FD_CLOEXEC);
    FILE *reply = fdopen(reply_fd, "w");
    static char buffer[REPLY_BUFFER_SIZE];
    setvbuf(reply, buffer, _IOFBF, sizeof buffer);
    children_init(control_fd);

    uint32_t size;
    while (read_exactly(control_fd, &size, sizeof size)) {
        char *fields = allocate(size, 1);
        if (!read_exactly(control_fd, fields, size)) {
            break;
        }
        if (size == 0) {
            fputs("idle\n", reply);
        } else {
            struct request request = parse_request(fields);
            serve(&request, reply);
            free_request(&request);
            fputs("done\n", reply);
        }
        fflush(reply);
        free(fields);
    }
    children_sweep(NULL, CLOSING_GRACE);
}

static void spin(void) {
    die_with_parent();
    while (true) {
        chain_time(CHAIN_OF_MULTIPLIES, SPINNING_TURNS);
    }
}

/* Does one of the jobs that the top of this file lists. */
int main(int argc, char **argv) {
    if (argc > 4 && strcmp(argv[1], "guard") == 0) {
        return guard(argv + 4, argv[2], argv[3]);
    }
    if (argc > 5 && strcmp(argv[1], "watch") == 0) {
        return watch(argv[2], atoll(argv[3]), argv[4], argv + 5);
    }
    if (argc > 4 && strcmp(argv[1], "sample") == 0) {
        return sample(argv[2], argv[3], argv + 4);
    }
    if (argc == 2 && strcmp(argv[1], "spin") == 0) {
        spin();
    }
    if (argc != 3) {
        fputs("this program is started by abstat\n", stderr);
        return EXIT_MISUSED;
    }
    serve_until_closed(atoi(argv[1]), atoi(argv[2]));
    return 0;
}
