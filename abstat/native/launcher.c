/* Requests in, readings out.
 *
 *   _launcher CONTROL_FD REPLY_FD    serve until the control pipe closes
 *   _launcher exec PROGRAM ARG...    become a program that dies with its parent
 *   _launcher spin                   keep a core busy until its parent dies
 *
 * A request is a 32-bit size and that many bytes of NUL-terminated fields. An empty one cancels
 * whatever is running, and is answered with "idle". */
#include "launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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
    request.runs = number();
    request.timeout = number();
    request.turn = number();
    request.warm = number();
    request.latency = number();
    request.event_count = number();
    for (int i = 0; i < request.event_count; i++)
        for (int part = 0; part < 2; part++) request.events[i][part] = number();
    request.job_count = number();
    request.jobs = allocate(request.job_count, sizeof *request.jobs);
    for (struct job *job = request.jobs; job < request.jobs + request.job_count; job++) {
        job->length = number();
        job->directory = field();
        for (int i = 0; i < 3; i++) job->streams[i] = field();
        job->program = field();
        job->argv = strings();
        job->envp = strings();
        for (int64_t count = number(); count > 0; count--) job->ok_exit[number() & 255] = true;
    }
    return request;
}

static void serve(const struct request *request, FILE *reply) {
    for (int64_t end = now_ns() + request->warm; now_ns() < end;) chain_time(1, 200);
    struct run *runs = allocate(request->job_count, sizeof *runs);
    bool ok = true;
    for (int64_t done = 0; ok && done < request->runs && !control_is_readable(); done++) {
        uint64_t counts[MAX_EVENTS] = {0};
        counters_open(request);
        race(request, runs);
        enum counting counting = counters_close(counts);
        for (int i = 0; i < request->job_count; i++) {
            const struct run *run = &runs[i];
            ok &= run->ending == EXITED && WIFEXITED(run->status) &&
                  request->jobs[i].ok_exit[WEXITSTATUS(run->status)];
            int64_t values[] = {
                i, run->ending, run->status, run->turns, run->overlap, run->overhead, run->delay,
                run->user, run->system, run->rss, run->sleeps, run->preemptions, run->reads,
                run->pauses, run->orphans, run->probing,
                run->probed ? (int64_t)(1e9 * run->cycles / run->probed) : 0,
                counting, counts[0], counts[1],
            };
            for (size_t v = 0; v < sizeof values / sizeof *values; v++)
                fprintf(reply, "%" PRId64 " ", values[v]);
            fputc('\n', reply);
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
    if (argc > 2 && !strcmp(argv[1], "exec")) {
        die_with_parent();
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        return 127;
    }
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
