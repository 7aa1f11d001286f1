/* Checking a collective's arguments. */
#ifndef FRL_COMM_REQUEST_H
#define FRL_COMM_REQUEST_H

#include "comm/comm.h"

/* A call's arguments. `root` and `source` are -1 where there is none. */
struct request {
    enum collective_kind kind;
    frl_tensor send, receive;
    const uint64_t *send_counts, *send_displacements;
    const uint64_t *receive_counts, *receive_displacements;
    frl_reduction reduction;
    int root; /* or the destination */
    int source;
};

const char *collective_name(enum collective_kind kind);

/* Sets all but the spans: enough to refuse the call. `out->traffic` is the caller's. */
void request_outline(const struct comm *comm, const struct request *request,
                     struct collective *out);

/* Checks the arguments, and sets the spans. Either tensor may be NULL. */
frl_status request_resolve(const struct comm *comm, const struct request *request,
                           const struct tensor *send, const struct tensor *receive,
                           struct collective *out);

#endif
