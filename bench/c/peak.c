/* bench_peak: one core's float32 multiply-add rate, in GFLOP/s, with the vectors that Ferrule uses
 * here. It is the roof that the benchmark's shares are of. */
#include <ferrule/ferrule.h>

#include <stdio.h>
#include <string.h>

#include "support/process.h"

enum {
    SUMS = 12,
    STEPS = 1 << 20,
    TRIES = 200
};

/* The empty assembly keeps each sum in a register, and keeps the compiler from merging them. */
#if defined(__x86_64__)
#define KEEP(sum) __asm__ volatile("" : "+v"(sum))
#else
#define KEEP(sum) __asm__ volatile("" : "+w"(sum))
#endif

#define DEFINE_LOOP(name, lanes)                                                      \
    static double name(void)                                                          \
    {                                                                                 \
        float __attribute__((vector_size((lanes) * sizeof(float)))) sums[SUMS] = {0}, \
                                                                    factor = {0};     \
                                                                                      \
        KEEP(factor);                                                                 \
        for (int step = 0; step < STEPS; step++) {                                    \
            _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++)                   \
            {                                                                         \
                sums[i] = sums[i] * factor + factor;                                  \
                KEEP(sums[i]);                                                        \
            }                                                                         \
        }                                                                             \
        return 2.0 * (lanes)*SUMS * STEPS;                                            \
    }

DEFINE_LOOP(narrow_loop, 4)
#if defined(__x86_64__)
__attribute__((target("avx2,fma"))) DEFINE_LOOP(avx2_loop, 8) __attribute__((target("avx512f")))
DEFINE_LOOP(avx512_loop, 16)
#endif

    int main(void)
{
    frl_device_info info = FRL_SIZED(frl_device_info);
    double (*loop)(void) = narrow_loop;
    double best = 0;

    if (frl_device_get_info((frl_device){0}, &info) != FRL_OK) {
        fprintf(stderr, "%s\n", frl_last_error());
        return 1;
    }
#if defined(__x86_64__)
    if (strncmp(info.instruction_set, "avx", 3) == 0)
        loop = strncmp(info.instruction_set, "avx2", 4) == 0 ? avx2_loop : avx512_loop;
#endif
    for (int i = 0; i < TRIES; i++) {
        double start = clock_seconds();
        double operations = loop();
        double rate = operations / (clock_seconds() - start);

        best = rate > best ? rate : best;
    }
    printf("%.1f\n", best * 1e-9);
    return 0;
}
