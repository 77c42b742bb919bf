#pragma once
#include "run.h"

bool thread_read(long pid, long thread, const char *name, char *text, size_t size);
bool stat_says_runnable(const char *stat);
long next_pid(char **list);
void threads_poll(struct run *run, int enough, int64_t stands_for);
void family_of_one(pid_t pid, struct family *family);
void family_poll(pid_t pid, struct family *family);
int64_t family_cpu_time(const struct family *family);
void threads_read_delay(struct run *run);
