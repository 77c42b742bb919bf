#pragma once
#include "run.h"

uint64_t vdso_install(pid_t pid, int memory);
