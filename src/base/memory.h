/* The one allocator. It counts, enforces limits, injects faults, and records why it failed. */
#ifndef FRL_BASE_MEMORY_H
#define FRL_BASE_MEMORY_H

#include "base/status.h"

enum {
    MEMORY_ALIGNMENT = 64
};

/* Blocks of 1 KiB or more are aligned to MEMORY_ALIGNMENT, smaller ones to 16. NULL means failure,
 * with the error recorded; zero bytes succeed. */
void *memory_alloc(size_t bytes) __attribute__((malloc));
void *memory_zeroed(size_t count, size_t size) __attribute__((malloc));
void memory_free(void *block);

/* For a block that will soon be freed and asked for again, such as a run's output. Up to a few
 * megabytes it is not mapped afresh, which would cost a page fault for every 4 KiB. */
void *memory_alloc_passing(size_t bytes) __attribute__((malloc));

/* For weights that every run streams through. During a load they are laid side by side, so that
 * small ones get huge pages too. */
void *memory_alloc_lasting(size_t bytes) __attribute__((malloc));

/* Points `pointer` at `count` zeroed elements; yields a status, for FRL_TRY. */
#define MEMORY_NEW(pointer, count) \
    (((pointer) = memory_zeroed((size_t)(count), sizeof *(pointer))) ? FRL_OK : FRL_OUT_OF_MEMORY)

static inline void memory_cleanup(void *pointer_address)
{
    void *block;

    __builtin_memcpy(&block, pointer_address, sizeof block);
    memory_free(block);
}

/* A block that is freed when it leaves scope: FRL_BUFFER(float) *row = NULL; */
#define FRL_BUFFER(type) __attribute__((cleanup(memory_cleanup))) type

/* Yields `pointer` and clears it, to hand over what a scoped variable owns. */
#define FRL_MOVE(pointer)                       \
    __extension__({                             \
        __typeof__(pointer) moved_ = (pointer); \
        (pointer) = NULL;                       \
        moved_;                                 \
    })

/* In its scope, this thread's last few large blocks are used again when freed, and not returned to
 * the system until it ends. A load reads each weight into such a block, and fresh pages would cost
 * as much as the reading. Scopes do not nest. */
struct spare_blocks {
    struct spare_block {
        char *start;
        size_t bytes;
    } blocks[4], slab; /* what is left of the one that lasting blocks are cut from */
};

void spare_blocks_begin(struct spare_blocks *spares);
void spare_blocks_end(struct spare_blocks *spares);

#define SPARE_BLOCKS_SCOPE                                                              \
    __attribute__((cleanup(spare_blocks_end))) struct spare_blocks spare_blocks_ = {0}; \
    spare_blocks_begin(&spare_blocks_)

/* In its scope, the small blocks that this thread frees are kept, still counted, and given to those
 * who ask for their size. So a run that is like the one before allocates nothing. A size that a
 * whole scope has not used is freed at its end. It serves the budget that it was made under. A
 * scope may have NULL. */
struct recycler;

frl_status recycler_create(struct recycler **out);
struct recycler *recycler_enter(struct recycler *recycler);
void recycler_leave(struct recycler **previous);
void recycler_free(struct recycler *recycler);

#define RECYCLER_SCOPE(own)                                                             \
    __attribute__((cleanup(recycler_leave), unused)) struct recycler *outer_recycler_ = \
        recycler_enter(own)

/* Blocks that are allocated now, for leak tests. */
int64_t memory_live_blocks(void);

/* A device's bytes and limit. It lives until it is closed and its last block is freed. */
struct budget;

frl_status budget_open(uint64_t limit, struct budget **out);
void budget_close(struct budget *budget);

/* A part of `whole`, with a limit of its own: both count its bytes. */
frl_status budget_open_within(struct budget *whole, uint64_t limit, struct budget **out);

/* Before a thread whose allocations `budget` pays for is refused memory of any kind, it calls
 * `reclaim`, to free what lies idle, and tries once more. `owner` outlives every such thread's
 * scope. */
void budget_set_reclaimer(struct budget *budget, void (*reclaim)(void *owner), void *owner);

frl_status budget_charge(struct budget *budget, size_t bytes);
void budget_refund(struct budget *budget, size_t bytes);

/* The last block that this thread was refused, since it last asked; else zeros. */
struct refusal {
    uint64_t bytes;
    uint64_t limit, in_use; /* of the budget that refused; 0 if the system did */
};

struct refusal memory_take_refusal(void);

struct budget_figures {
    uint64_t limit;
    uint64_t bytes;
    uint64_t peak_bytes;
};

struct budget_figures budget_figures(const struct budget *budget);

/* Whether this thread's budget would still be half free after `bytes` more. */
bool budget_is_ample(size_t bytes);

/* Makes `budget` (or none) pay for this thread's allocations; returns the previous one. */
struct budget *budget_enter(struct budget *budget);

static inline void budget_leave(struct budget **previous)
{
    budget_enter(*previous);
}

#define BUDGET_SCOPE(payer)                                                       \
    __attribute__((cleanup(budget_leave), unused)) struct budget *outer_budget_ = \
        budget_enter(payer)

#endif
