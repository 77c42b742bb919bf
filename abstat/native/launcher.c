/* Requests in, readings out.
 *
 *   _launcher CONTROL_FD REPLY_FD    serve until the control pipe closes
 *   _launcher guard TRIM PROGRAM...  run a program, none of whose descendants outlives it
 *   _launcher watch LOG NS PROGRAM ARGV...  run a program, and log what it touches
 *   _launcher sample LOG PROGRAM ARGV...    run a program, and log where it spends its time
 *   _launcher spin                   keep a core busy until its parent dies
 *
 * A request is a 32-bit size and that many bytes of NUL-terminated fields. The reply is a line
 * of name=value fields for each run, and then "done". An empty request cancels whatever is
 * running, and is answered with "idle". */
#include "launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUN_VARIABLE "ABSTAT_RUN="

static char *cursor;

static char *field(void) {
    char *start = cursor;
    cursor += strlen(cursor) + 1;
    return start;
}

static int64_t number(void) { return strtoll(field(), NULL, 10); }

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) exit(2);
    return memory;
}

static char **strings(void) {
    int64_t count = number();
    char **list = allocate(count, sizeof *list);
    for (int64_t i = 0; i < count; i++) list[i] = field();
    return list;
}

static struct request parse(char *fields) {
    struct request request = {0};
    cursor = fields;
    request.hook = number();
    request.look = number();
    request.runs = number();
    request.latency = number();
    request.timeout = number();
    request.turn = number();
    request.warm = number();
    request.event_count = number();
    for (int i = 0; i < request.event_count; i++)
        for (int part = 0; part < 2; part++) request.events[i][part] = number();
    request.job_count = number();
    request.jobs = allocate(request.job_count, sizeof *request.jobs);
    for (struct job *job = request.jobs; job < request.jobs + request.job_count; job++) {
        job->length = number();
        job->trim = number();
        job->directory = field();
        for (int i = 0; i < 3; i++) job->streams[i] = field();
        job->program = field();
        job->argv = strings();
        job->envp = strings();
        for (char **variable = job->envp; *variable; variable++)
            if (!strncmp(*variable, RUN_VARIABLE, strlen(RUN_VARIABLE)))
                job->number = atoll(*variable + strlen(RUN_VARIABLE)), *variable = job->numbered;
        for (int64_t count = number(); count > 0; count--) job->ok_exit[number() & 255] = true;
    }
    return request;
}

#define FIELD(name) {#name, run->name}

static void report(FILE *reply, int job, const struct run *run) {
    const struct { const char *name; int64_t value; } fields[] = {
        {"job", job}, FIELD(ending), FIELD(status), FIELD(turns), FIELD(overlap), FIELD(overhead),
        FIELD(delay), FIELD(ran), FIELD(asleep), FIELD(logged), FIELD(probing),
        FIELD(pauses), FIELD(orphans),
        FIELD(looks), FIELD(looks_awake), FIELD(looks_crowded),
        FIELD(user), FIELD(system), FIELD(rss), FIELD(sleeps), FIELD(preemptions),
        FIELD(minor_faults), FIELD(major_faults), FIELD(reads),
        {"hz", run->probed ? (int64_t)(1e9 * run->cycles / run->probed) : 0},
        FIELD(counting), {"cycles", run->counts[0]}, {"instructions", run->counts[1]},
    };
    /* Zero is every field's default. */
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (fields[i].value) fprintf(reply, "%s=%" PRId64 " ", fields[i].name, fields[i].value);
    fputc('\n', reply);
}

static void serve(const struct request *request, FILE *reply) {
    for (int64_t end = now_ns() + request->warm; now_ns() < end;) chain_time(1, 200);
    struct run *runs = allocate(request->job_count, sizeof *runs);
    bool ok = true;
    for (int64_t done = 0; ok && done < request->runs && !control_is_readable(); done++) {
        for (struct job *job = request->jobs; job < request->jobs + request->job_count; job++)
            snprintf(job->numbered, sizeof job->numbered, RUN_VARIABLE "%" PRId64, job->number + done);
        counters_open(request);
        race(request, runs);
        counters_close();
        for (int i = 0; i < request->job_count; i++) {
            const struct run *run = &runs[i];
            ok &= run->ending == EXITED && WIFEXITED(run->status) &&
                  request->jobs[i].ok_exit[WEXITSTATUS(run->status)];
            report(reply, i, run);
        }
    }
    for (int i = 0; i < request->job_count; i++) free(request->jobs[i].argv), free(request->jobs[i].envp);
    free(request->jobs);
    free(runs);
}

static bool read_exactly(int fd, void *into, size_t size) {
    for (size_t have = 0; have < size;) {
        ssize_t got = read(fd, (char *)into + have, size - have);
        if (got <= 0) return false;
        have += got;
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc > 3 && !strcmp(argv[1], "guard")) return guard(argv + 3, atoi(argv[2]));
    if (argc > 5 && !strcmp(argv[1], "watch")) return watch(argv[2], atoll(argv[3]), argv[4], argv + 5);
    if (argc > 4 && !strcmp(argv[1], "sample")) return sample(argv[2], argv[3], argv + 4);
    if (argc == 2 && !strcmp(argv[1], "spin")) {
        die_with_parent();
        for (;;) chain_time(1, 1000);
    }
    if (argc != 3) return fputs("this program is started by abstat\n", stderr), 2;
    int control = atoi(argv[1]), reply_fd = atoi(argv[2]);
    fcntl(control, F_SETFD, FD_CLOEXEC);
    fcntl(reply_fd, F_SETFD, FD_CLOEXEC);
    FILE *reply = fdopen(reply_fd, "w");
    /* Room for a whole block, so that abstat is not woken in the middle of one. */
    static char buffer[1 << 16];
    setvbuf(reply, buffer, _IOFBF, sizeof buffer);
    children_init(control);

    for (uint32_t size; read_exactly(control, &size, sizeof size);) {
        char *fields = allocate(size, 1);
        if (!read_exactly(control, fields, size)) break;
        if (size) {
            struct request request = parse(fields);
            serve(&request, reply);
        }
        fputs(size ? "done\n" : "idle\n", reply);
        fflush(reply);
        free(fields);
    }
    children_sweep(NULL, 1000 * MS);
    return 0;
}
