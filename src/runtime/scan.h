/* Scan. */
#ifndef FRL_RUNTIME_SCAN_H
#define FRL_RUNTIME_SCAN_H

#include "runtime/run.h"

frl_status run_scan(const struct run *run, const struct stage *stage, struct tensor *const *inputs,
                    struct tensor **outputs);

#endif
