/* Scan. */
#ifndef FRL_RUN_SCAN_H
#define FRL_RUN_SCAN_H

#include "run/run.h"

frl_status run_scan(const struct run *run, const struct segment *segment,
                    struct tensor *const *inputs, struct tensor **outputs);

#endif
