/* Running a collective: agreeing on it, moving its data, and reducing that. */
#ifndef FRL_COMM_EXCHANGE_H
#define FRL_COMM_EXCHANGE_H

#include "comm/comm.h"

/* ---- agree.c ---- */

/* Trades envelopes with each rank that takes part, and compares the calls. Each comes with the
 * first piece of its span in `data`, unless that is NULL. On success comm->messages point at the
 * pieces that came, which are yet to be consumed. */
frl_status comm_agree(struct comm *comm, const struct collective *collective,
                      const struct traffic *data);

/* Tells those who take part that this rank does not, and does not wait for them. */
frl_status comm_refuse(struct comm *comm, const struct collective *collective, const char *reason);

/* Runs a resolved collective. It allocates nothing. */
frl_status comm_execute(struct comm *comm, const struct collective *collective);

/* The same for host memory, whatever the communicator's device. */
frl_status comm_exchange(struct comm *comm, const struct collective *collective);

/* Waits for the device link's join or collective. */
frl_status comm_await_link(struct comm *comm);

/* ---- direct.c ---- */

/* Moves each span in one copy and empties it, where its receiver can read the sender's memory and
 * the lower rank of the two `wants` that. */
frl_status comm_move_directly(struct comm *comm, struct traffic *traffic, bool wants);

/* Notes the cost of the way that was preferred, and chooses anew. */
void ways_record(struct ways *ways, float cost);

/* ---- combine.c ---- */

bool can_reduce(frl_dtype dtype);

/* result = ((terms[0] op terms[1]) op terms[2]) ..., which may be one of them. */
void combine(frl_dtype dtype, frl_reduction reduction, const char *const *terms, int count,
             char *result, size_t bytes);

#endif
