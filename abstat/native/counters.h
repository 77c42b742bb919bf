#pragma once
#include "run.h"

void counters_open(const struct request *request);
void counters_charge(struct run *run);
void counters_close(void);
