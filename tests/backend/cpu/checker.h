/* The kernel checker: every variant against a plain reference in double, on random sizes. */
#ifndef TESTS_BACKEND_CPU_CHECKER_H
#define TESTS_BACKEND_CPU_CHECKER_H

#include <math.h>

#include "backend/cpu/lowerings.h"

/* From `low` to `high`, both included. */
int64_t draw(int64_t low, int64_t high);

/* Memory that ends, or begins, at a page which cannot be touched, with canaries on its other side.
 * It lasts until the end of the trial. Floats are spread over -1 .. 1. */
void *guarded_bytes(int64_t count);
float *guarded(int64_t count);

static inline float *guarded_or_null(int64_t count)
{
    return draw(0, 1) ? guarded(count) : NULL;
}

/* Fails the trial unless the two are within `tolerance`, or the same infinity, or both NaN. */
void expect(double actual, double expected, double tolerance);

/* Runs the kernel call: once; or under --bench, many times, for its rate. */
#define MEASURE(operations, call) \
    do                            \
        (call);                   \
    while (measure_again(operations))

bool measure_again(double operations);

struct epilogue draw_epilogue(int64_t columns, int64_t outputs);
double apply_epilogue(const struct epilogue *epilogue, double sum, int64_t column, int64_t output);

/* For a trial to call in place of a kernel that this variant lacks. */
void kernel_is_absent(void);

struct check {
    const char *name;
    void (*trial)(const struct cpu_backend *cpu, bool typical);
    struct check *next;
};

void add_check(struct check *check);

/* Begins the function of one trial. With `typical`, its sizes are those of a real layer. */
#define CHECK(name)                                                        \
    static void check_##name(const struct cpu_backend *cpu, bool typical); \
    __attribute__((constructor)) static void add_##name(void)              \
    {                                                                      \
        static struct check check = {#name, check_##name};                 \
                                                                           \
        add_check(&check);                                                 \
    }                                                                      \
    static void check_##name(const struct cpu_backend *cpu, bool typical)

#endif
