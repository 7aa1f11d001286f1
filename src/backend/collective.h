/* A collective as a rank sees it, and the calls with which an accelerator moves its data. */
#ifndef FRL_BACKEND_COLLECTIVE_H
#define FRL_BACKEND_COLLECTIVE_H

#include <ferrule/comm.h>

struct backend;

enum collective_kind {
    COLLECTIVE_BARRIER,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_SCATTER,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_ALL_GATHER_V,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_ALL_TO_ALL_V,
    COLLECTIVE_PAIRWISE, /* send, receive, or both */
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_REDUCE,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_REDUCE_SCATTER_V,
    COLLECTIVE_KIND_COUNT
};

struct span {
    char *data;
    size_t bytes;
};

/* What goes between this rank and one other, or itself. In a reduction all `in` are the one result.
 */
struct traffic {
    struct span out, in;
    bool takes_part;
};

struct collective {
    enum collective_kind kind;
    frl_dtype dtype;
    frl_reduction reduction;
    int root;
    int rank, size;
    uint64_t digest;         /* of the counts, which the ranks compare */
    struct traffic *traffic; /* by rank */
};

static inline bool collective_reduces(enum collective_kind kind)
{
    return kind >= COLLECTIVE_ALL_REDUCE;
}

/* One rank's place in a group of accelerators. */
struct device_link;

enum {
    DEVICE_LINK_ID_BYTES = 128
};

/* `join` and `start` return at once, and `poll` tells when they are done. */
struct device_link_calls {
    frl_status (*create_id)(const struct backend *backend, char *id);
    frl_status (*join)(const struct backend *backend, const char *id, int rank, int size,
                       struct device_link **out);
    frl_status (*start)(struct device_link *link, const struct collective *collective);
    frl_status (*poll)(struct device_link *link, bool *done);
    /* Stops whatever is in flight, and waits for no peer. */
    void (*close)(struct device_link *link);
};

#endif
