/* check_kernels [--bench | --quick] [SEED] [PART OF A NAME]: the trials' driver, and their guarded
 * memory. */
#include "checker.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/cpu/cpu.h"
#include "base/threads/float_state.h"
#include "support/process.h"

enum {
    TRIALS = 600,
    QUICK_TRIALS = 120, /* under a sanitizer or an emulator */
    MOST_BLOCKS = 32,
    CANARY = 0xA5
};

static struct check *checks;

struct block {
    unsigned char *pages, *data;
    size_t page_bytes, bytes;
};

static struct block blocks[MOST_BLOCKS];
static size_t block_count;
static uint64_t random_state, trials = TRIALS;
static char complaint[128];
static bool is_absent;
static struct {
    bool on;
    double start, operations, rate;
    int64_t calls;
} bench;

void add_check(struct check *check)
{
    struct check **place = &checks;

    while (*place && strcmp((*place)->name, check->name) < 0)
        place = &(*place)->next;
    check->next = *place;
    *place = check;
}

int64_t draw(int64_t low, int64_t high)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((random_state >> 24) % (uint64_t)(high - low + 1));
}

void *guarded_bytes(int64_t count)
{
    size_t page = (size_t)getpagesize();
    size_t inner = (size_t)round_up(count, (int64_t)page);
    unsigned char *all =
        mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (all == MAP_FAILED || block_count == MOST_BLOCKS ||
        (inner > 0 && mprotect(all + page, inner, PROT_READ | PROT_WRITE) != 0))
        abort();
    unsigned char *data = all + page + (bench.on || draw(0, 1) ? 0 : inner - (size_t)count);

    memset(all + page, CANARY, inner);
    blocks[block_count++] = (struct block){all + page, data, inner, (size_t)count};
    return data;
}

float *guarded(int64_t count)
{
    float *data = guarded_bytes(count * (int64_t)sizeof *data);

    for (int64_t i = 0; i < count; i++)
        data[i] = (float)draw(-(1 << 23), 1 << 23) * 0x1p-23F;
    return data;
}

static void end_trial(void)
{
    for (size_t page = (size_t)getpagesize(); block_count > 0;) {
        const struct block *block = &blocks[--block_count];

        for (const unsigned char *at = block->pages; at < block->pages + block->page_bytes; at++) {
            if ((at < block->data || at >= block->data + block->bytes) && *at != CANARY)
                snprintf(complaint, sizeof complaint, "it wrote outside a buffer");
        }
        munmap(block->pages - page, block->page_bytes + 2 * page);
    }
}

void expect(double actual, double expected, double tolerance)
{
    bool close = isfinite(expected) && fabs(actual - expected) <= tolerance;

    if (!close && actual != expected && !(isnan(actual) && isnan(expected)) && !*complaint)
        snprintf(complaint, sizeof complaint, "%.9g is not %.9g, within %.2g", actual, expected,
                 tolerance);
}

void kernel_is_absent(void)
{
    is_absent = true;
}

bool measure_again(double operations)
{
    if (!bench.on)
        return false;
    if (bench.calls++ == 0)
        bench.start = clock_seconds();
    if (bench.calls % 256 != 0 || clock_seconds() < bench.start + 0.2)
        return true;
    bench.rate = operations * (double)(bench.calls - 1) / (clock_seconds() - bench.start);
    bench.calls = 0;
    return false;
}

struct epilogue draw_epilogue(int64_t columns, int64_t outputs)
{
    return (struct epilogue){guarded_or_null(columns), guarded_or_null(outputs),
                             draw(0, 1) ? -0.5F : -INFINITY, draw(0, 1) ? 1.5F : INFINITY};
}

double apply_epilogue(const struct epilogue *epilogue, double sum, int64_t column, int64_t output)
{
    sum += epilogue->bias ? epilogue->bias[column] : 0;
    sum += epilogue->residual ? epilogue->residual[output] : 0;
    return fmin(fmax(sum, epilogue->low), epilogue->high);
}

static bool run_check(const struct check *check, const struct cpu_backend *cpu, uint64_t seed)
{
    *complaint = '\0';
    is_absent = false;
    for (uint64_t end = seed + (bench.on ? 1 : trials); seed < end && !*complaint; seed++) {
        random_state = seed * 0x9E3779B97F4A7C15U;
        check->trial(cpu, bench.on);
        end_trial();
    }
    if (is_absent)
        return true;
    printf("%-12s %-18s ", cpu->backend.description, check->name);
    if (*complaint)
        printf("FAILED with seed %" PRIu64 ": %s\n", seed - 1, complaint);
    else
        printf(bench.on ? "%8.2f G operations a second\n" : "ok\n", bench.rate * 1e-9);
    fflush(stdout);
    return !*complaint;
}

int main(int argc, char **argv)
{
    FLOAT_STATE_SCOPE;
    bool passed = true, found = false;
    const char *only = "";
    uint64_t seed = 0;

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--bench") == 0)
            bench.on = true;
        else if (strcmp(argv[i], "--quick") == 0)
            trials = QUICK_TRIALS;
        else if (isdigit((unsigned char)*argv[i]))
            seed = strtoull(argv[i], NULL, 10);
        else
            only = argv[i];
    }
    for (const struct check *check = checks; check; check = check->next) {
        if (!strstr(check->name, only))
            continue;
        found = true;
        for (size_t variant = 0; cpu_backend_usable(variant); variant++)
            passed &= run_check(check, cpu_backend_usable(variant), seed);
    }
    if (!found)
        fprintf(stderr, "No check has \"%s\" in its name.\n", only);
    return !found || !passed;
}
