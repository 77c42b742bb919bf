/* A Node addon that forks, so that each row starts from the same loaded file with a cold compiler.
 *
 * Only the calling thread goes on in the child. Under --single-threaded, V8 needs no other.
 * Node's functions have a stable ABI, and are declared here so that building needs no Node.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void *(*Callback)(void *env, void *call);
int napi_create_function(void *env, const char *name, size_t length, Callback, void *data,
                         void **function);
int napi_create_int32(void *env, int32_t number, void **value);
int napi_get_cb_info(void *env, void *call, size_t *count, void **arguments, void **self,
                     void **data);
int napi_get_value_int32(void *env, void *value, int32_t *number);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
void *uv_default_loop(void);
int uv_loop_fork(void *loop);

enum { IN_CHILD = -1, NO_FORK = -2, BY_SIGNAL = 128 };

/* V8 asks Linux to leave its heap out of children. */
static void let_children_have_all_memory(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    unsigned long start, end;
    while (maps && fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2) {
        madvise((void *)start, end - start, MADV_DOFORK);
    }
    if (maps) {
        fclose(maps);
    }
}

static int status_of_child(void) {
    let_children_have_all_memory();
    pid_t child = fork();
    if (child < 0) {
        return NO_FORK;
    }
    if (child == 0) {
        uv_loop_fork(uv_default_loop());
        return IN_CHILD;
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return WIFSIGNALED(status) ? BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Gives IN_CHILD to the child. The parent waits, and gets the child's status as a shell would. */
static void *fork_and_wait(void *env, void *call) {
    (void)call;
    void *result;
    napi_create_int32(env, status_of_child(), &result);
    return result;
}

/* Node's own way to end would wait for threads that a child does not have. */
static void *quit(void *env, void *call) {
    size_t count = 1;
    void *argument;
    int32_t status = 1;
    napi_get_cb_info(env, call, &count, &argument, NULL, NULL);
    napi_get_value_int32(env, argument, &status);
    _exit(status);
}

static void add_function(void *env, void *exports, const char *name, Callback callback) {
    void *function;
    napi_create_function(env, NULL, 0, callback, NULL, &function);
    napi_set_named_property(env, exports, name, function);
}

void *napi_register_module_v1(void *env, void *exports) {
    add_function(env, exports, "forkAndWait", fork_and_wait);
    add_function(env, exports, "quit", quit);
    return exports;
}
