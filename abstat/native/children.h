#pragma once
#include "run.h"

void children_init(int control_fd);
bool control_is_readable(void);
void child_open_streams(const struct job *job, struct run *run);
void child_spawn(const struct job *job, struct run *run, bool own_group);
void child_wait(struct run *run, int64_t deadline);
bool child_has_stopped(const struct run *run);
void child_reap(struct run *run, bool own_group);
void children_sweep(struct run *charged, int64_t grace);
void children_reap_strays(pid_t except);
int64_t children_suspend(pid_t group);
void die_with_parent(void);
void fix_addresses(char **variables);
int exit_code_of(int status);
