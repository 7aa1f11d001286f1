/* The log on stderr. */
#ifndef FRL_SERVE_LOG_H
#define FRL_SERVE_LOG_H

#include "serve/exchange.h"

void log_start(bool is_json);
void log_request(const struct exchange *exchange, int64_t nanoseconds);

/* Writes what waits, until the deadline if stderr is full. */
void log_flush(int64_t deadline);
void log_stop(void);

#endif
