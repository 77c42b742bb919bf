#pragma once
#include "run.h"

int64_t log_trim(int fd);
