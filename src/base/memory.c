/* The one allocator: malloc for small blocks, mmap for large ones, and budgets over both. */
#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/fault.h"
#include "base/per_cpu.h"
#include "base/sanitizer.h"

enum {
    ALIGN_FROM = 1024,
    /* From here on a block is mapped, so that freeing it returns it to the system. */
    MAP_FROM = 256 << 10,
    LARGEST_PASSING = 8 << 20,
    HUGE_PAGE = 2 << 20,
    LARGEST_SPARE = 16 << 20,
    SLAB_BYTES = 32 << 20,
    LASTING_FROM = 64 << 10,
    LARGEST_RECYCLED = 64 << 10,
    RECYCLED_SIZES = 48,
};

static const size_t largest_block = (size_t)1 << 46;

/* Stands just before every block. */
struct header {
    struct budget *budget;
    size_t bytes : 63;
    size_t is_mapped : 1;
};

struct budget {
    /* The bytes in use, plus one while the budget is open. It is freed when this reaches zero. */
    _Atomic uint64_t claims;
    _Atomic uint64_t peak_bytes;
    uint64_t limit;
    void (*reclaim)(void *owner);
    void *owner;
    struct budget *whole; /* which pays for the same bytes; or NULL */
};

/* Each list is linked through its blocks' first words. */
struct recycler {
    struct budget *budget;
    size_t count;
    struct recycled {
        size_t bytes;
        void *first;
        bool is_used;
    } lists[RECYCLED_SIZES];
};

static struct spread_count live_blocks;
static _Thread_local struct recycler *recycler;
static _Thread_local struct budget *current_budget;
static _Thread_local struct spare_blocks *spares;
static _Thread_local struct refusal last_refusal;

/* The whole pays for the part itself, and so outlives it. */
frl_status budget_open_within(struct budget *whole, uint64_t limit, struct budget **out)
{
    BUDGET_SCOPE(whole);

    FRL_TRY(MEMORY_NEW(*out, 1));
    (*out)->claims = 1;
    (*out)->limit = limit;
    (*out)->whole = whole;
    return FRL_OK;
}

frl_status budget_open(uint64_t limit, struct budget **out)
{
    return budget_open_within(NULL, limit, out);
}

static void drop_claims(struct budget *budget, size_t claims)
{
    if (budget && atomic_fetch_sub(&budget->claims, claims) == claims)
        memory_free(budget);
}

void budget_close(struct budget *budget)
{
    drop_claims(budget, 1);
}

void budget_set_reclaimer(struct budget *budget, void (*reclaim)(void *owner), void *owner)
{
    budget->reclaim = reclaim;
    budget->owner = owner;
}

/* Tells whether another attempt is worth making. `refuser` is NULL for the system. */
static bool reclaim_idle(const struct budget *refuser)
{
    const struct budget *budget = current_budget;
    struct recycler *own = recycler;

    if (budget && budget != refuser && budget->whole)
        budget = budget->whole;
    if (!budget || !budget->reclaim)
        return false;
    BUDGET_SCOPE(NULL);
    recycler = NULL;
    budget->reclaim(budget->owner);
    recycler = own;
    return true;
}

static bool try_charge(struct budget *budget, size_t bytes)
{
    uint64_t claims = atomic_load_explicit(&budget->claims, memory_order_relaxed);
    do {
        if (budget->limit && claims - 1 + bytes > budget->limit)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->claims, &claims, claims + bytes));

    uint64_t used = claims - 1 + bytes;
    uint64_t peak = atomic_load_explicit(&budget->peak_bytes, memory_order_relaxed);
    while (used > peak && !atomic_compare_exchange_weak(&budget->peak_bytes, &peak, used))
        continue;
    return true;
}

frl_status budget_charge(struct budget *budget, size_t bytes)
{
    if (!budget)
        return FRL_OK;
    if (!try_charge(budget, bytes) &&
        !(bytes <= budget->limit && reclaim_idle(budget) && try_charge(budget, bytes))) {
        last_refusal = (struct refusal){bytes, budget->limit, budget->claims - 1};
        return FRL_FAIL(FRL_OUT_OF_MEMORY,
                        "%zu more bytes would pass the %s's memory limit (%" PRIu64 " of %" PRIu64
                        " are in use)",
                        bytes, budget->whole ? "model" : "device", budget->claims - 1,
                        budget->limit);
    }
    const frl_status status = budget->whole ? budget_charge(budget->whole, bytes) : FRL_OK;

    if (status != FRL_OK)
        drop_claims(budget, bytes);
    return status;
}

void budget_refund(struct budget *budget, size_t bytes)
{
    if (!budget || !bytes)
        return;
    if (budget->whole)
        budget_refund(budget->whole, bytes);
    drop_claims(budget, bytes);
}

struct refusal memory_take_refusal(void)
{
    const struct refusal refusal = last_refusal;

    last_refusal = (struct refusal){0};
    return refusal;
}

struct budget_figures budget_figures(const struct budget *budget)
{
    return (struct budget_figures){budget->limit, budget->claims - 1, budget->peak_bytes};
}

bool budget_is_ample(size_t bytes)
{
    for (const struct budget *budget = current_budget; budget; budget = budget->whole) {
        if (budget->limit && budget->claims + bytes > budget->limit / 2)
            return false;
    }
    return true;
}

struct budget *budget_enter(struct budget *budget)
{
    struct budget *previous = current_budget;

    current_budget = budget;
    return previous;
}

static bool is_mapped(size_t bytes)
{
    return !FRL_ASAN && bytes >= MAP_FROM;
}

/* The distance from the start of the system's block to ours. */
static size_t front_bytes(size_t bytes)
{
    return bytes >= ALIGN_FROM ? MEMORY_ALIGNMENT : sizeof(struct header);
}

/* Large blocks start on a huge-page boundary: streaming weights is otherwise bound by the TLB. */
static char *map_pages(size_t bytes)
{
    size_t slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
    size_t length = (size_t)round_up((int64_t)bytes, getpagesize());
    char *start =
        mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED)
        return NULL;
    if (slack) {
        size_t before = -(uintptr_t)start % HUGE_PAGE;

        if (before)
            munmap(start, before);
        start += before;
        munmap(start + length, slack - before);
        madvise(start, length, MADV_HUGEPAGE);
    }
    return start;
}

void spare_blocks_begin(struct spare_blocks *own)
{
    spares = own;
}

static void unmap_pages(struct spare_block block)
{
    if (spares && block.bytes <= LARGEST_SPARE) {
        struct spare_block newest = block;
        size_t place = 0;

        while (place + 1 < COUNT_OF(spares->blocks) && spares->blocks[place].start)
            place++;
        block = spares->blocks[place];
        memmove(spares->blocks + 1, spares->blocks, place * sizeof block);
        spares->blocks[0] = newest;
    }
    if (block.start && block.bytes)
        munmap(block.start, block.bytes);
}

void spare_blocks_end(struct spare_blocks *own)
{
    spares = NULL;
    for (size_t i = 0; i < COUNT_OF(own->blocks); i++)
        unmap_pages(own->blocks[i]);
    unmap_pages(own->slab);
}

/* Its pages are unmapped on their own, like any other block's. */
static char *take_from_slab(size_t bytes)
{
    struct spare_block *slab = &spares->slab;
    const size_t length = (size_t)round_up((int64_t)bytes, getpagesize());

    if (length > slab->bytes) {
        if (slab->bytes)
            munmap(slab->start, slab->bytes);
        slab->start = map_pages(SLAB_BYTES);
        slab->bytes = slab->start ? SLAB_BYTES : 0;
    }
    if (!slab->start)
        return NULL;
    slab->start += length;
    slab->bytes -= length;
    return slab->start - length;
}

static char *take_spare(size_t bytes)
{
    for (size_t i = 0; spares && i < COUNT_OF(spares->blocks); i++) {
        if (spares->blocks[i].start && spares->blocks[i].bytes == bytes)
            return FRL_MOVE(spares->blocks[i].start);
    }
    return NULL;
}

enum origin {
    FROM_HEAP,
    FROM_MAPPING,
    FROM_SLAB
};

static char *system_alloc(size_t bytes, enum origin origin)
{
    size_t total = front_bytes(bytes) + bytes;
    void *start = NULL;

    if (origin == FROM_SLAB)
        return take_from_slab(total);
    if (origin == FROM_MAPPING) {
        start = take_spare(total);
        return start ? start : map_pages(total);
    }
    /* To a leak checker, an empty block's address would point past what was allocated. */
    if (bytes < ALIGN_FROM)
        return malloc(total + (FRL_ASAN && bytes == 0));
    return posix_memalign(&start, MEMORY_ALIGNMENT, total) == 0 ? start : NULL;
}

/* NULL for blocks that are not kept. A sanitizer is to see each come and go. */
static struct recycled *list_for(const struct budget *budget, size_t bytes)
{
    if (FRL_ASAN || budget != recycler->budget || bytes < sizeof(void *) ||
        bytes > LARGEST_RECYCLED)
        return NULL;
    struct recycled *list = recycler->lists;

    while (list < recycler->lists + recycler->count && list->bytes != bytes)
        list++;
    if (list == recycler->lists + RECYCLED_SIZES)
        return NULL;
    if (list == recycler->lists + recycler->count)
        recycler->lists[recycler->count++] = (struct recycled){bytes};
    list->is_used = true;
    return list;
}

static void *allocate(size_t bytes, enum origin origin)
{
    struct budget *budget = current_budget;
    struct recycled *list = recycler ? list_for(budget, bytes) : NULL;
    char *start = NULL;

    if (list && list->first) {
        void **kept = list->first;

        list->first = *kept;
        return kept;
    }
    if (bytes <= largest_block && !fault_fires(FAULT_ALLOCATION)) {
        if (budget_charge(budget, bytes + sizeof(struct header)) != FRL_OK)
            return NULL;
        start = system_alloc(bytes, origin);
        if (!start && reclaim_idle(NULL))
            start = system_alloc(bytes, origin);
        if (!start)
            budget_refund(budget, bytes + sizeof(struct header));
    }
    if (!start) {
        last_refusal = (struct refusal){bytes};
        error_record("out of memory: %zu bytes could not be allocated", bytes);
        return NULL;
    }
    struct header *block = (struct header *)(start + front_bytes(bytes));
    block[-1] = (struct header){budget, bytes & (SIZE_MAX >> 1), origin != FROM_HEAP};
    POISON(start, front_bytes(bytes) + (bytes == 0));
    UNPOISON(&block[-1].budget, sizeof(void *)); /* a leak checker follows no poisoned pointer */
    spread_count_add(&live_blocks, 1);
    return block;
}

void *memory_alloc(size_t bytes)
{
    return allocate(bytes, is_mapped(bytes) ? FROM_MAPPING : FROM_HEAP);
}

void *memory_alloc_lasting(size_t bytes)
{
    return !FRL_ASAN && spares && bytes > LASTING_FROM && bytes <= SLAB_BYTES / 4
               ? allocate(bytes, FROM_SLAB)
               : memory_alloc(bytes);
}

void *memory_alloc_passing(size_t bytes)
{
    return allocate(bytes, bytes > LARGEST_PASSING && is_mapped(bytes) ? FROM_MAPPING : FROM_HEAP);
}

void *memory_zeroed(size_t count, size_t size)
{
    size_t bytes = 0;

    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    void *block = memory_alloc(bytes);
    if (block && (!is_mapped(bytes) || spares))
        memset(block, 0, bytes);
    return block;
}

static void give_back(void *block, struct header header)
{
    char *start = (char *)block - front_bytes(header.bytes);

    if (header.is_mapped)
        unmap_pages((struct spare_block){start, front_bytes(header.bytes) + header.bytes});
    else
        free(start);
    budget_refund(header.budget, header.bytes + sizeof(struct header));
    spread_count_add(&live_blocks, -1);
}

void memory_free(void *block)
{
    if (!block)
        return;
    UNPOISON((struct header *)block - 1, sizeof(struct header));
    const struct header header = ((struct header *)block)[-1];
    struct recycled *list = recycler ? list_for(header.budget, header.bytes) : NULL;

    if (!list) {
        give_back(block, header);
        return;
    }
    *(void **)block = list->first;
    list->first = block;
}

static void sweep_lists(struct recycler *own, bool keeps_used)
{
    size_t kept = 0;

    for (size_t i = 0; i < own->count; i++) {
        const struct recycled list = own->lists[i];

        if (keeps_used && list.is_used)
            own->lists[kept++] = (struct recycled){list.bytes, list.first};
        for (void *block = list.first, *next; block && !(keeps_used && list.is_used);
             block = next) {
            next = *(void **)block;
            give_back(block, ((struct header *)block)[-1]);
        }
    }
    own->count = kept;
}

struct recycler *recycler_enter(struct recycler *own)
{
    struct recycler *previous = recycler;

    recycler = own;
    return previous;
}

void recycler_leave(struct recycler **previous)
{
    if (recycler)
        sweep_lists(recycler, true);
    recycler = *previous;
}

frl_status recycler_create(struct recycler **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    (*out)->budget = current_budget;
    return FRL_OK;
}

void recycler_free(struct recycler *own)
{
    if (own)
        sweep_lists(own, false);
    memory_free(own);
}

int64_t memory_live_blocks(void)
{
    return spread_count_total(&live_blocks);
}
