/* The handle table. It is never freed and generations never restart, so any id can be checked. */
#include "base/handle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fault.h"
#include "base/origin.h"
#include "base/per_cpu.h"
#include "base/sync.h"

/* An id is generation:32 tag:6 index:26, salted. A slot's state is generation:32 tag:6 live:1
 * pins:25, so one comparison checks generation, kind and liveness. */
enum {
    INDEX_BITS = 26,
    INDEX_MASK = (1 << INDEX_BITS) - 1,
    LIVE = 1 << (INDEX_BITS - 1),
    PIN_MASK = LIVE - 1,
    GENERATION_SHIFT = 32,
    CHUNK_SLOTS = 1 << 12,
    CHUNK_COUNT = (1 << INDEX_BITS) / CHUNK_SLOTS,
    NEARBY_SLOTS = 8,
};

/* A cache line each, so that threads with their own handles do not contend. */
struct handle_slot {
    _Alignas(64) _Atomic uint64_t state;
    struct object *object;
    const struct handle_kind *_Atomic kind;
    struct origin *origin;
    struct handle_slot *next_free;
    uint32_t index;
};

static struct {
    struct handle_slot *_Atomic chunks[CHUNK_COUNT];
    _Atomic uint32_t slot_count;
    /* Differs between copies of the library in one process. Its tag bits are 0, so no id is 0. */
    _Atomic uint64_t salt;
    struct spread_count live_count;
    /* A few free slots lie with each CPU, so that a run's new outputs take no lock. */
    struct {
        _Alignas(CPU_PLACE_BYTES) struct handle_slot *_Atomic slots[NEARBY_SLOTS];
    } nearby[CPU_PLACES];
    struct handle_slot *free_slots;
} table;

static _Thread_local int64_t pins_of_this_thread;

static struct handle_slot *slot_at(uint32_t index)
{
    return &table.chunks[index / CHUNK_SLOTS][index % CHUNK_SLOTS];
}

/* The table is the one thing that is never freed, so it stays outside the allocator's counts. */
static struct handle_slot *take_shared_slot(void)
{
    LOCK_SCOPE(&table);
    struct handle_slot *slot = table.free_slots;
    uint32_t index = table.slot_count;

    if (slot) {
        table.free_slots = slot->next_free;
        return slot;
    }
    if (index > INDEX_MASK)
        return NULL;
    if (index % CHUNK_SLOTS == 0) {
        struct handle_slot *chunk = aligned_alloc(MEMORY_ALIGNMENT, CHUNK_SLOTS * sizeof *chunk);

        if (!chunk)
            return NULL;
        table.chunks[index / CHUNK_SLOTS] = chunk;
    }
    if (index == 0)
        table.salt = (uintptr_t)&table * 0x9E3779B97F4A7C15U & ~(uint64_t)(UINT32_MAX - INDEX_MASK);
    slot = slot_at(index);
    memset(slot, 0, sizeof *slot);
    slot->index = index;
    table.slot_count = index + 1;
    return slot;
}

static struct handle_slot *take_slot(void)
{
    struct handle_slot *_Atomic *nearby = table.nearby[cpu_place()].slots;

    for (int i = 0; i < NEARBY_SLOTS; i++) {
        struct handle_slot *slot = nearby[i] ? atomic_exchange(&nearby[i], NULL) : NULL;

        if (slot)
            return slot;
    }
    return take_shared_slot();
}

static void give_slot(struct handle_slot *slot)
{
    struct handle_slot *_Atomic *nearby = table.nearby[cpu_place()].slots;

    for (int i = 0; i < NEARBY_SLOTS && slot; i++)
        slot = nearby[i] ? slot : atomic_exchange(&nearby[i], slot);
    if (!slot)
        return;
    LOCK_SCOPE(&table);

    slot->next_free = table.free_slots;
    table.free_slots = slot;
}

static void recycle(struct handle_slot *slot)
{
    struct object *object = slot->object;

    origin_free(FRL_MOVE(slot->origin));
    /* A slot whose generations are used up is retired. */
    if (slot->state >> GENERATION_SHIFT != UINT32_MAX)
        give_slot(slot);
    object_drop(object);
}

frl_status handle_create(const struct handle_kind *kind, void *object, uint64_t *out)
{
    struct handle_slot *slot = fault_fires(FAULT_ALLOCATION) ? NULL : take_slot();

    FRL_CHECK(slot, FRL_OUT_OF_MEMORY, "out of memory: no room for another %s handle", kind->name);
    uint64_t generation = (slot->state >> GENERATION_SHIFT) + 1;
    uint64_t identity = generation << GENERATION_SHIFT | (uint64_t)kind->tag << INDEX_BITS;

    slot->object = object_retain(object);
    slot->object->slot = slot;
    slot->origin = origin_capture();
    atomic_store_explicit(&slot->kind, kind, memory_order_relaxed);
    spread_count_add(&table.live_count, 1);
    atomic_store_explicit(&slot->state, identity | LIVE, memory_order_release);
    *out = (identity | slot->index) ^ table.salt;
    return FRL_OK;
}

/* Adds `change` to the slot's state if that is live and of `identity`. */
static bool change_if_live(struct handle_slot *slot, uint64_t identity, int64_t change)
{
    uint64_t state = atomic_load_explicit(&slot->state, memory_order_relaxed);

    do {
        if ((state & ~(uint64_t)PIN_MASK) != (identity | LIVE))
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&slot->state, &state, state + (uint64_t)change,
                                                    memory_order_acq_rel, memory_order_relaxed));
    pins_of_this_thread++;
    return true;
}

static frl_status claim(const struct handle_kind *kind, uint64_t id, int64_t change,
                        struct object **out)
{
    FRL_CHECK(id != 0, FRL_STALE_HANDLE, "the %s handle is 0: it was never made", kind->name);
    uint64_t plain = id ^ table.salt;
    uint32_t index = plain & INDEX_MASK;
    bool right_kind = (uint32_t)plain >> INDEX_BITS == kind->tag;

    FRL_CHECK(right_kind && index < table.slot_count, FRL_STALE_HANDLE,
              "0x%016" PRIx64 " is not a %s handle of this library", id, kind->name);
    struct handle_slot *slot = slot_at(index);
    FRL_CHECK(change_if_live(slot, plain - index, change), FRL_STALE_HANDLE,
              "the %s handle 0x%016" PRIx64 " has been released", kind->name, id);
    *out = slot->object;
    return FRL_OK;
}

frl_status handle_pin(const struct handle_kind *kind, uint64_t id, void *object_address)
{
    struct object *object = NULL;

    FRL_TRY(claim(kind, id, 1, &object));
    memcpy(object_address, &object, sizeof(void *));
    return FRL_OK;
}

void handle_unpin(void *object)
{
    if (!object)
        return;
    struct handle_slot *slot = ((struct object *)object)->slot;

    pins_of_this_thread--;
    if ((atomic_fetch_sub_explicit(&slot->state, 1, memory_order_acq_rel) & INDEX_MASK) == 1)
        recycle(slot);
}

frl_status handle_retain(const struct handle_kind *kind, uint64_t id, void *object_address)
{
    FRL_PINNED(object) *object = NULL;

    FRL_TRY(claim(kind, id, 1, &object));
    object_retain(object);
    memcpy(object_address, &object, sizeof(void *));
    return FRL_OK;
}

frl_status handle_release(const struct handle_kind *kind, uint64_t id)
{
    FRL_PINNED(object) *object = NULL;

    if (id == 0)
        return FRL_OK;
    /* Trades the live bit for a pin, so that exactly one release succeeds. */
    FRL_TRY(claim(kind, id, 1 - LIVE, &object));
    spread_count_add(&table.live_count, -1);
    if (kind->released)
        kind->released(object);
    return FRL_OK;
}

uint64_t handle_id(const void *object)
{
    const struct handle_slot *slot = ((const struct object *)object)->slot;

    return ((slot->state & ~(uint64_t)INDEX_MASK) | slot->index) ^ table.salt;
}

void handle_visit(const struct handle_kind *kind, void (*visit)(void *object, void *context),
                  void *context)
{
    for (uint32_t index = 0; index < table.slot_count; index++) {
        struct handle_slot *slot = slot_at(index);

        if (!change_if_live(slot, slot->state & ~(uint64_t)INDEX_MASK, 1))
            continue;
        FRL_PINNED(object) *object = slot->object;
        if (!kind || slot->kind == kind)
            visit(object, context);
    }
}

int64_t handle_live_count(void)
{
    return spread_count_total(&table.live_count);
}

static void report_leak(void *object, void *context)
{
    const struct handle_slot *slot = ((struct object *)object)->slot;

    fprintf(stderr, "ferrule: a %s is still alive, made at:\n", slot->kind->name);
    origin_print(slot->origin);
}

void handle_report_leaks(void)
{
    if (origin_enabled())
        handle_visit(NULL, report_leak, NULL);
}

void handle_forget_other_threads(void)
{
    /* Forked from a callback: its pins cannot be told from the others, so all stay. */
    if (pins_of_this_thread != 0)
        return;
    /* A released object that only lost threads had pinned is abandoned, in whatever state. */
    for (uint32_t index = 0; index < table.slot_count; index++) {
        if (slot_at(index)->state & PIN_MASK)
            slot_at(index)->state &= ~(uint64_t)PIN_MASK;
    }
}
