/* A progress bar on stderr. */
#ifndef FRL_CLI_PROGRESS_H
#define FRL_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* All zeros shows nothing. */
struct progress {
    const char *unit;
    int64_t total; /* 0 if it is not known */
    double started, drawn;
    bool is_terminal, is_showing;
};

double seconds_now(void);
struct progress progress_start(const char *unit, int64_t total);
void progress_show(struct progress *progress, int64_t done);
void progress_end(struct progress *progress);

#endif
