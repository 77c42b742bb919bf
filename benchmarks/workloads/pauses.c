/* Two kernels. `pausing` is 20% cheaper, but sleeps for 10 ms in one call of 1,000. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static uint64_t multiply(uint64_t x, int steps) {
    for (int i = 0; i < steps; i++) x *= x | 1;
    return x;
}

uint64_t steady(uint64_t call) { return multiply(call, 10000); }

void pausing_setup(void) { srand(getpid() ^ time(NULL)); }

uint64_t pausing(uint64_t call) {
    if (rand() % 1000 == 0) usleep(10000);
    return multiply(call, 8000);
}
