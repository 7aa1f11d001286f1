/* Regions: many small allocations that are freed together, and growing lists inside them. */
#ifndef FRL_BASE_CONTAINERS_REGION_H
#define FRL_BASE_CONTAINERS_REGION_H

#include "base/memory.h"

/* All zeros is an empty region. One thread at a time. */
struct region {
    struct region_chunk *chunks;
    char *next;
    size_t available;
    size_t total;
};

/* Zeroed and aligned to 16. NULL means failure, with the error recorded. */
void *region_alloc(struct region *region, size_t count, size_t size);
void region_free(struct region *region);

/* A terminated copy of `length` bytes. */
frl_status region_string(struct region *region, const char *text, size_t length, const char **out);

#define REGION_NEW(region, pointer, count)                                           \
    (((pointer) = region_alloc(region, (size_t)(count), sizeof *(pointer))) ? FRL_OK \
                                                                            : FRL_OUT_OF_MEMORY)

/* A region that is freed when it leaves scope. */
#define REGION_SCOPE(name) __attribute__((cleanup(region_free))) struct region name = {0}

/* All zeros is an empty list. Growing moves the items. */
#define LIST(type)       \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* For LIST_PUSH: doubles the storage behind `*items_address`. */
frl_status list_grow(struct region *region, void *items_address, size_t *capacity, size_t size);

/* Appends a value; yields a status, for FRL_TRY. */
#define LIST_PUSH(region, list, ...)                                                            \
    ((list).count < (list).capacity ||                                                          \
             list_grow(region, &(list).items, &(list).capacity, sizeof *(list).items) == FRL_OK \
         ? ((list).items[(list).count] = (__VA_ARGS__), (list).count++, FRL_OK)                 \
         : FRL_OUT_OF_MEMORY)

#endif
