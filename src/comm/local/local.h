/* The local transport: ranks of one machine, over memory that has no name. */
#ifndef FRL_COMM_LOCAL_LOCAL_H
#define FRL_COMM_LOCAL_LOCAL_H

#include <sys/types.h>

#include "base/descriptor.h"
#include "comm/transport.h"

enum {
    SLOTS = 4 /* of each pair's ring */
};

enum presence {
    RANK_ABSENT,
    RANK_PRESENT,
    RANK_LEFT
};

/* A rank that is present holds a lock on the byte of the memory's file that has its number. The
 * kernel lets go of that however the rank ends. */
struct shared_rank {
    _Alignas(64) _Atomic uint32_t presence;
    _Atomic uint32_t sleeps;
    char reason[REASON_BYTES]; /* why it left */
    /* Its process has `token` at `token_address`. In another namespace the number may be anyone's.
     */
    pid_t process;
    uint64_t token;
    void *token_address;
    _Alignas(64) _Atomic uint64_t finished;
};

/* The memory starts with this. The ranks follow, and then a ring for each pair. */
struct shared_group {
    char version[32];
    int32_t size, first_rank;
    bool is_crowded; /* as the first saw it: containers may each see other cores */
    /* Set by one who came and did not fit, so that the others do not wait for the deadline. */
    _Atomic uint32_t vetoed;
    char veto[REASON_BYTES];
    struct shared_rank ranks[];
};

struct local {
    struct transport transport;
    struct shared_group *group;
    size_t mapped_bytes;
    struct private_descriptor lock;
    bool is_present;
    uint32_t checks;
    uint64_t token; /* random */
    char *rings;
    size_t ring_bytes, slot_bytes;
    struct cursor {
        uint32_t posted, freed; /* of the ring to that rank; `freed` as last seen */
        uint32_t consumed;
        bool is_unreadable;
    } cursors[];
};

extern const struct transport_calls local_calls;

/* Sets the sizes of the rings. Returns the bytes of the whole memory, and where the rings start. */
size_t local_lay_out(struct local *local, size_t *rings_offset);

#endif
