/* Running requests, alone or as a batch. */
#ifndef FRL_SERVE_EXECUTE_H
#define FRL_SERVE_EXECUTE_H

#include "serve/exchange.h"

/* Reads the body. False sets an error as the reply. */
bool exchange_read(struct exchange *exchange);

/* Whether it is past its deadline, or its client has gone. If so it sets the reply. */
bool exchange_is_in_vain(struct exchange *exchange);

/* Gives each of a list of exchanges, which can share a batch, its reply. */
void execute(struct exchange *first);

/* On a front's thread: runs a request whose model is quicker than a hand-over to a worker. If this
 * run is not, it is given up, and there is no reply. */
void execute_if_quick(struct exchange *exchange);

/* Runs a job for `first` and those after it up to `end`, and counts it. */
frl_status execute_job(struct exchange *first, struct exchange *end, struct job *job);

/* Writes the reply, from one array for each output that is wanted. */
frl_status execute_answer(struct exchange *exchange, struct array *outputs);

/* ---- batch.c ---- */

/* Sets the rows, the length and the elements of a request that has been read. */
void batch_measure(struct exchange *exchange);
bool can_share_a_batch(const struct exchange *a, const struct exchange *b);

/* Those that it leaves without a reply are to run alone. */
void batch_execute(struct exchange *first);

#endif
