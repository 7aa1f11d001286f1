/* Counting requests and runs, and giving the counts to Prometheus. */
#ifndef FRL_SERVE_METRICS_H
#define FRL_SERVE_METRICS_H

#include "serve/exchange.h"

struct figures {
    _Atomic uint64_t replies[STATUS_COUNT];
    struct histogram durations;
    _Atomic uint64_t runs, loads, failed_loads;
};

void metrics_count(const struct exchange *exchange, int64_t nanoseconds);
void metrics_count_run(const struct exchange *first, int64_t rows, int64_t nanoseconds);
void metrics_write(struct exchange *exchange);

#endif
