/* A sweep computes one dense array, a strip at a time, so that the values between its operations
 * stay in L1. */
#ifndef FRL_BACKEND_CPU_ELEMENTWISE_SWEEP_H
#define FRL_BACKEND_CPU_ELEMENTWISE_SWEEP_H

#include "backend/cpu/elementwise/loops.h"

enum {
    MOST_SLOTS = 192
};

struct place {
    enum {
        IN_INPUT,
        IN_OUTPUT,
        IN_SCRATCH,
        IN_PLAN
    } memory;
    uintptr_t at; /* the input's index, an offset, or an address */
};

/* An operand, with its axes in the sweep's order and merged. */
struct feed {
    struct place place;
    enum {
        FEED_DENSE,
        FEED_LONG_ROWS, /* a strip ends where a row does */
        FEED_PERIODIC,  /* the same row again and again, which is laid out once */
        FEED_SHORT_ROWS
    } kind;
    int rank;                                        /* at least 2 */
    int64_t size, dims[MAX_RANK], strides[MAX_RANK]; /* sizes and strides are in bytes */
    size_t buffer;                                   /* its offset in a worker's memory */
};

struct operation {
    enum {
        RUN_LOOP,
        RUN_UNARY,
        RUN_BINARY,
        RUN_CONVERSION
    } kind;
    block_loop loop;
    struct scalar_function function; /* for a loop, only alpha and beta */
    frl_dtype from, to;              /* of a conversion */
    /* Slots: the feeds, and then the operations' results. */
    uint8_t operands[ELEMENTWISE_MAX_INPUTS];
    size_t buffer; /* for its result, unless it is the last */
};

struct sweep {
    const struct cpu_kernels *kernels;
    const struct transfer_loops *transfers;
    struct feed *feeds;
    struct operation *operations;
    int feed_count, operation_count;
    struct place destination;
    int64_t count, size; /* of the result's elements */
    int64_t strip, tasks;
    size_t worker_bytes;
    struct sweep *next;
};

/* Elements first .. end - 1, with `worker_bytes` of `memory`. False if an integer was divided by
 * zero. */
bool sweep_run(const struct sweep *sweep, const struct step_call *call, int64_t first, int64_t end,
               char *memory);

#endif
