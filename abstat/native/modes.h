/* What the launcher can be started as, apart from the server of requests. */
#pragma once
#include "run.h"

int guard(char **argv, char *logs, char *pipes);
int watch(const char *log, int64_t patience, char *program, char **argv);
int sample(const char *log, char *program, char **argv);
