#pragma once
#include "run.h"

void clock_open(const struct job *job, struct run *run, bool is_sleepless);
bool clock_ask_for_stop(const struct job *job);
void clock_install(struct run *run);
void clock_start(struct run *run, int64_t start);
void clock_resume(struct run *run);
void clock_end_turn(struct run *run);
void clock_take_out_delay(struct run *run);
void clock_close(struct run *run);
