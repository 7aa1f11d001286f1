/* Tensors that own or keep alive their memory. Reference-counted. */
#ifndef FRL_TENSOR_TENSOR_H
#define FRL_TENSOR_TENSOR_H

#include "tensor/space.h"

enum tensor_storage {
    STORAGE_BORROWED, /* a caller's, or another tensor's */
    STORAGE_INLINE,   /* follows the tensor in its own block */
    STORAGE_LENT,     /* its owner's, which lets nothing else use it meanwhile */
    STORAGE_HOST,
    STORAGE_DEVICE,
    STORAGE_STAGING,
};

struct tensor {
    struct object object;
    frl_tensor_kind kind;
    /* A sequence has its items' type and rank 0. For maps, see maps.h. */
    struct view view;
    /* Its offset is 0. A caller's may be any; between a run's segments it may be channels-last. */
    struct layout layout;
    bool plain; /* row-major and aligned */
    bool read_only;
    int room_axis;         /* plus 1, if it has room (room.h); else 0 */
    struct space *space;   /* where the data is; NULL for the host */
    struct tensor **items; /* with room up to the next power of two */
    size_t item_count;

    enum tensor_storage storage;
    struct object *owner; /* keeps the data valid */
    char *characters;     /* what a string tensor's elements point into */
    void (*release)(void *context);
    void *release_context;
    struct tensor *next_to_release;
};

/* Row-major on the host. The elements are not initialized, except that strings are empty. */
frl_status tensor_create(frl_dtype dtype, const struct shape *shape, struct tensor **out);
/* The same, in memory_alloc_passing's memory, and in memory_alloc_lasting's. */
frl_status tensor_create_passing(frl_dtype dtype, const struct shape *shape, struct tensor **out);
frl_status tensor_create_lasting(frl_dtype dtype, const struct shape *shape, struct tensor **out);

/* The same in `space`, or on the host if that is NULL. */
frl_status tensor_create_in(struct space *space, frl_dtype dtype, const struct shape *shape,
                            struct tensor **out);
frl_status tensor_create_staging(struct space *space, frl_dtype dtype, const struct shape *shape,
                                 struct tensor **out);

/* Over memory that `owner` (retained; may be NULL) keeps valid. A NULL layout is row-major. */
frl_status tensor_borrow(const struct view *view, const struct layout *layout, struct object *owner,
                         struct tensor **out);

/* A sequence of `count` NULL items, for the caller to fill with references that it hands over. */
frl_status tensor_create_sequence(frl_dtype dtype, size_t count, struct tensor **out);
frl_status tensor_create_absent(struct tensor **out);

/* Copies the characters that a row-major string tensor's elements point at into the tensor. So a
 * kernel may point them at anything that lasts until this call. Does nothing for other types. */
frl_status tensor_own_strings(struct tensor *tensor);

/* Copies the elements, across spaces and layouts. The two must have one type and shape. */
frl_status tensor_assign(struct tensor *destination, const struct tensor *source);

/* A deep, row-major copy in `space`. The items of a sequence, and strings, go to the host.
 * Maps never change, and so share their entries. */
frl_status tensor_clone(const struct tensor *source, struct space *space, struct tensor **out);

/* A reference to `source` if it is plain and in `space`, or else a clone that is. */
frl_status tensor_make_plain(struct tensor *source, struct space *space, struct tensor **out);

struct address_range {
    uintptr_t first;
    uintptr_t end;
};

/* Of a dense tensor. The host and its GPUs share one space of addresses. */
struct address_range tensor_address_range(const struct tensor *tensor);

static inline bool ranges_meet(struct address_range a, struct address_range b)
{
    return a.first < b.end && b.first < a.end;
}

/* Whether the address ranges of two dense tensors meet. */
bool tensor_overlaps(const struct tensor *a, const struct tensor *b);

static inline bool kind_is_dense(frl_tensor_kind kind)
{
    return kind == FRL_KIND_DENSE || kind == FRL_KIND_STRING;
}

static inline bool kind_has_maps(frl_tensor_kind kind)
{
    return kind == FRL_KIND_MAP || kind == FRL_KIND_MAP_SEQUENCE;
}

static inline bool tensor_is_dense(const struct tensor *tensor)
{
    return kind_is_dense(tensor->kind);
}

/* The tensors that maps keep as their `items`. */
enum {
    MAP_KEYS,
    MAP_VALUES,
    MAP_SPANS,
    MAP_PARTS
};

static inline frl_dtype tensor_key_dtype(const struct tensor *tensor)
{
    return kind_has_maps(tensor->kind) ? tensor->items[MAP_KEYS]->view.dtype : FRL_UNDEFINED;
}

/* For messages, what goes before a type: "", "a sequence of ", "a map from int64 to ". */
struct shape_text kind_format(frl_tensor_kind kind, frl_dtype key_dtype);

/* For messages: "float32 [1,3]", "a sequence of int64", "an absent value". */
struct shape_text tensor_format(const struct tensor *tensor);

#endif
