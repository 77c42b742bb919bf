/* Traps at the first instruction of chosen functions, which show whether a program enters them.
 *
 * The file LOG.traps has a line "OFFSET PATH" for each. A trap is set only in a process's memory,
 * and is lifted when it is first met. */
#include "watch.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#if defined(__x86_64__)
static const uint8_t BREAK[] = {0xcc};
#define PROGRAM_COUNTER rip
#define PAST_BREAK 1 /* bytes by which the counter has moved on, when the thread stops */
#elif defined(__aarch64__)
static const uint8_t BREAK[] = {0x00, 0x00, 0x20, 0xd4};
#define PROGRAM_COUNTER pc
#define PAST_BREAK 0
#endif

struct trap {
    uint64_t offset;
    char *path;
    struct trap *next;
};

/* A part of a file that a process has as code. */
struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    char path[PATH_MAX];
};

static struct trap *traps;

void traps_read(const char *log) {
    char name[FULL_PATH_SIZE];
    snprintf(name, sizeof name, "%s.traps", log);
    FILE *list = fopen(name, "re");
    if (!list) {
        return;
    }
    struct trap read = {0};
    while (fscanf(list, "%" SCNu64 " %m[^\n]", &read.offset, &read.path) == 2) {
        read.next = traps;
        traps = malloc(sizeof *traps);
        if (!traps) {
            exit(EXIT_CANNOT_RUN);
        }
        *traps = read;
    }
    fclose(list);
}

#ifdef PROGRAM_COUNTER

static FILE *open_maps(pid_t thread) {
    char name[PROC_PATH_SIZE];
    snprintf(name, sizeof name, "/proc/%d/maps", thread);
    return fopen(name, "re");
}

static bool next_mapping(FILE *maps, struct mapping *found) {
    char line[FULL_PATH_SIZE];
    while (fgets(line, sizeof line, maps)) {
        char modes[5];
        int fields = sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %4095[^\n]",
                            &found->start, &found->end, modes, &found->offset, found->path);
        if (fields == 5 && modes[2] == 'x') {
            return true;
        }
    }
    return false;
}

/* Where a trap lies in a mapping, or 0. */
static uint64_t address_of(const struct trap *trap, const struct mapping *mapping) {
    uint64_t distance = trap->offset - mapping->offset;
    if (distance >= mapping->end - mapping->start || strcmp(trap->path, mapping->path) != 0) {
        return 0;
    }
    return mapping->start + distance;
}

/* Writes an instruction as long as BREAK into a thread's code. */
static bool patch(pid_t thread, uint64_t address, const uint8_t *instruction) {
    char name[PROC_PATH_SIZE];
    snprintf(name, sizeof name, "/proc/%d/mem", thread);
    int memory = open(name, O_WRONLY | O_CLOEXEC);
    bool is_done = pwrite(memory, instruction, sizeof BREAK, (off_t)address) == sizeof BREAK;
    close(memory);
    return is_done;
}

/* Sets the traps in the code that was mapped at `start`, or in all the code if that is 0. */
void traps_set(pid_t thread, uint64_t start) {
    if (!traps) {
        return;
    }
    FILE *maps = open_maps(thread);
    if (!maps) {
        note(OBJECTION, "cannot be inspected");
        return;
    }
    struct mapping mapping;
    while (next_mapping(maps, &mapping)) {
        if (start != 0 && (start < mapping.start || start >= mapping.end)) {
            continue;
        }
        for (const struct trap *trap = traps; trap; trap = trap->next) {
            uint64_t address = address_of(trap, &mapping);
            if (address && !patch(thread, address, BREAK)) {
                note(OBJECTION, "cannot be inspected");
            }
        }
    }
    fclose(maps);
}

static const struct trap *trap_at(pid_t thread, uint64_t address) {
    FILE *maps = open_maps(thread);
    const struct trap *found = NULL;
    struct mapping mapping;
    while (maps && !found && next_mapping(maps, &mapping)) {
        for (const struct trap *trap = traps; trap && !found; trap = trap->next) {
            if (address_of(trap, &mapping) == address) {
                found = trap;
            }
        }
    }
    if (maps) {
        fclose(maps);
    }
    return found;
}

/* Logs and lifts the trap that a thread has stopped at. False if the SIGTRAP is the program's. */
bool traps_pass(pid_t thread) {
    struct user_regs_struct registers;
    struct iovec vector = {&registers, sizeof registers};
    if (!traps || ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &vector) != 0) {
        return false;
    }
    registers.PROGRAM_COUNTER -= PAST_BREAK;
    const struct trap *trap = trap_at(thread, registers.PROGRAM_COUNTER);
    if (!trap) {
        return false;
    }
    char text[FULL_PATH_SIZE];
    snprintf(text, sizeof text, "%" PRIu64 " %s", trap->offset, trap->path);
    note(ENTERED, text);

    uint8_t original[sizeof BREAK];
    int file = open(trap->path, O_RDONLY | O_CLOEXEC);
    bool is_read = pread(file, original, sizeof original, (off_t)trap->offset) == sizeof original;
    close(file);
    return is_read && patch(thread, registers.PROGRAM_COUNTER, original) &&
           ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &vector) == 0;
}

#else

void traps_set(pid_t thread, uint64_t start) {
    if (traps) {
        note(OBJECTION, "cannot be inspected");
    }
}

bool traps_pass(pid_t thread) {
    return false;
}

#endif
