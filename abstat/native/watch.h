/* The log of what a watched program does that could make it interfere with another.
 * machine/footprint.py reads it.
 *
 * Each entry is a letter, some text and a NUL:
 *   w PATH     it wrote, made, changed or removed this
 *   a PATH     it opened this only to append to it
 *   n PATH     this is not there yet, and the next entry is to make it
 *   r PATH     it read this, or asked about it
 *   d PATH     it opened this to read it, which follows an r
 *   t OFFSET PATH  it entered the function there, which has a trap
 *   m PATH     it loaded this as code
 *   l PATH     it listed this folder
 *   k PATH     it locked this
 *   u          it made a network socket, or bound any socket
 *   b ADDRESS  it bound a socket to this
 *   g ADDRESS  Linux told it that one of its sockets has this
 *   c ADDRESS  it connected or sent to this
 *   i          it accepted a connection
 *   q          it set up an io_uring
 *   p          it started a process
 *   z ENDING   one of its threads ended: a wait status, and its process's first arguments, with a
 *              line break before each
 *   s          it ran a program with privileges of its own, which Linux withholds under ptrace
 *   x WHAT     it did what rules out running beside another
 *   f ENTRY    the call behind one earlier entry with this letter and text failed
 *   o          some of its processes outlive it; they go on, untraced
 *   e          it ended
 *
 * A call is logged as it begins, so one that never returns counts as having succeeded.
 * An ADDRESS is "PROTOCOL PORT HOST". A Unix socket has port 0, and its host is a path or @NAME. */
#pragma once

#include "run.h"

#include <limits.h>
#include <stddef.h>
#include <stdio.h>

/* As Linux has it, since older headers do not. */
struct call {
    uint8_t op;
    uint8_t padding[3];
    uint32_t arch;
    uint64_t instruction;
    uint64_t stack;
    uint64_t number; /* on exit, the result */
    uint64_t args[6];
};

enum entry {
    WROTE = 'w',
    APPENDED = 'a',
    NEW = 'n',
    READ = 'r',
    OPENED = 'd',
    ENTERED = 't',
    LOADED = 'm',
    LISTED = 'l',
    LOCKED = 'k',
    USED_SOCKET = 'u',
    BOUND = 'b',
    GIVEN = 'g',
    CONNECTED = 'c',
    ACCEPTED = 'i',
    USED_IO_URING = 'q',
    STARTED = 'p',
    EXITED_WITH = 'z',
    PRIVILEGED = 's',
    OBJECTION = 'x',
    FAILED = 'f',
    OUTLIVED = 'o',
    ENDED = 'e'
};

enum {
    FULL_PATH_SIZE = 2 * PATH_MAX /* holds a folder's path, and a path from there */
};

/* watch_log.c */
extern FILE *entries;
extern bool is_noting_failure; /* a call that failed is being gone through a second time */
void note(enum entry kind, const char *text);

/* watch_paths.c */
bool complete_path(pid_t thread, int folder, const char *given, char *path);
void note_write(const char *path);
void note_mapped_files(pid_t thread);
void note_paths(pid_t thread, const struct call *call);

/* watch_sockets.c */
void note_sockets(pid_t thread, const struct call *call);
void note_socket_result(pid_t thread, const struct call *call);

/* watch_traps.c */
void traps_read(const char *log);
void traps_set(pid_t thread, uint64_t start);
bool traps_pass(pid_t thread);
