/* ferrule batch: what its files share. */
#ifndef FRL_CLI_COMMANDS_BATCH_H
#define FRL_CLI_COMMANDS_BATCH_H

#include "cli/session.h"

enum {
    MOST_AXES = 12
};

/* This process's place among the ranks. */
struct rank {
    frl_comm comm;
    int32_t index, count;
    int64_t threads; /* 0 for the default */
};

/* ---- batch_rows.c ---- */

struct table {
    const struct session *session;
    frl_npy_reader *readers; /* by input; id 0 for one that is the same for every row */
    int64_t rows;
    int64_t fixed_rows; /* the only batch size that the model takes; or 0 */
};

/* Inputs of rank 0, and optional ones that are left out, go straight into the session. */
int table_open(const struct arguments *arguments, struct session *session, struct table *table);
void table_close(struct table *table);

/* Runs these rows, and leaves the outputs in the session. Those have `*run_rows` rows, which are
 * more than `count` if the model's batch size is fixed. */
int table_run(const struct table *table, struct session *session, int64_t first, int64_t count,
              int64_t *run_rows);

/* ---- batch.c ---- */

int batch_work(const struct arguments *arguments, const struct rank *rank);

#endif
