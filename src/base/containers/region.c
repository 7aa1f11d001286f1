/* A bump allocator. */
#include "base/containers/region.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/sanitizer.h"

enum {
    GRAIN = 16,
    SMALLEST_CHUNK = 2 << 10,
    LARGEST_CHUNK = 64 << 10,
    /* A vast region goes on in two huge pages at a time, less the headers: small pages would cost
     * more in faults and TLB misses than all that is done with them. */
    VAST_REGION = 4 << 20,
    VAST_CHUNK = (4 << 20) - 2 * MEMORY_ALIGNMENT
};

struct region_chunk {
    struct region_chunk *next;
    _Alignas(GRAIN) char bytes[];
};

static char *add_chunk(struct region *region, size_t bytes)
{
    struct region_chunk *chunk = memory_alloc(sizeof *chunk + bytes);

    if (!chunk)
        return NULL;
    chunk->next = region->chunks;
    region->chunks = chunk;
    region->total += bytes;
    return chunk->bytes;
}

void *region_alloc(struct region *region, size_t count, size_t size)
{
    size_t bytes = 0;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        error_record("out of memory: %zu items of %zu bytes are too many", count, size);
        return NULL;
    }
    /* Under ASan every allocation is a block: overruns show, and each can be made to fail. */
    if (FRL_ASAN || bytes > LARGEST_CHUNK / 4) {
        char *block = add_chunk(region, bytes);
        return block ? memset(block, 0, bytes) : NULL;
    }
    size_t taken = (size_t)round_up(max64((int64_t)bytes, 1), GRAIN);
    if (taken > region->available) {
        size_t grown = region->total >= VAST_REGION
                           ? VAST_CHUNK
                           : (size_t)clamp64((int64_t)region->total, SMALLEST_CHUNK, LARGEST_CHUNK);
        size_t chunk_bytes = taken > grown ? taken : grown;
        char *chunk = add_chunk(region, chunk_bytes);

        if (!chunk)
            return NULL;
        region->next = chunk;
        region->available = chunk_bytes;
    }
    char *block = region->next;
    region->next += taken;
    region->available -= taken;
    return memset(block, 0, bytes);
}

void region_free(struct region *region)
{
    while (region->chunks) {
        struct region_chunk *chunk = region->chunks;

        region->chunks = chunk->next;
        memory_free(chunk);
    }
    *region = (struct region){0};
}

frl_status region_string(struct region *region, const char *text, size_t length, const char **out)
{
    char *copy = NULL;

    FRL_TRY(REGION_NEW(region, copy, length + 1));
    if (length)
        memcpy(copy, text, length);
    *out = copy;
    return FRL_OK;
}

frl_status list_grow(struct region *region, void *items_address, size_t *capacity, size_t size)
{
    size_t grown = *capacity ? 2 * *capacity : 4;
    void *items = region_alloc(region, grown, size);
    void *old_items;

    if (!items)
        return FRL_OUT_OF_MEMORY;
    memcpy(&old_items, items_address, sizeof old_items);
    if (*capacity)
        memcpy(items, old_items, *capacity * size);
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return FRL_OK;
}
