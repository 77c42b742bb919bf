#pragma once
#include "run.h"

void keep_busy(int64_t duration);
void race(const struct request *request, struct run *runs);
