/* A scoped array of tensor references, on the stack while it is short. */
#ifndef FRL_RUN_TENSOR_LIST_H
#define FRL_RUN_TENSOR_LIST_H

#include "tensor/tensor.h"

enum {
    SHORT_LIST = 16
};

struct tensor_list {
    struct tensor **items;
    size_t count;
    uint32_t borrowed; /* a bit for each of the first items that is not the list's to drop */
    struct tensor *short_items[SHORT_LIST];
};

/* Puts in a tensor that outlives the list. Counting it would double a small run's atomics. */
static inline void tensor_list_lend(struct tensor_list *list, size_t index, struct tensor *tensor)
{
    list->items[index] = index < SHORT_LIST ? tensor : object_retain(tensor);
    list->borrowed |= index < SHORT_LIST ? 1U << index : 0;
}

static inline bool tensor_list_owns(const struct tensor_list *list, size_t index)
{
    return index >= SHORT_LIST || !(list->borrowed >> index & 1);
}

static inline void tensor_list_clear(struct tensor_list *list, size_t index)
{
    struct tensor *tensor = FRL_MOVE(list->items[index]);

    if (tensor_list_owns(list, index))
        object_drop(tensor);
}

static inline void tensor_list_drop(struct tensor_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        tensor_list_clear(list, i);
    if (list->count > SHORT_LIST)
        memory_free(list->items);
}

/* Gives an empty list `count` NULL items. */
static inline frl_status tensor_list_reserve(struct tensor_list *list, size_t count)
{
    if (count > SHORT_LIST)
        FRL_TRY(MEMORY_NEW(list->items, count));
    else
        list->items = __builtin_memset(list->short_items, 0, count * sizeof(struct tensor *));
    list->count = count;
    return FRL_OK;
}

#define TENSOR_LIST(name)                                               \
    __attribute__((cleanup(tensor_list_drop))) struct tensor_list name; \
    (name).count = (name).borrowed = 0

/* Exchanges each reference for one to a plain tensor on the host. */
static inline frl_status tensors_make_plain(struct tensor **tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        FRL_AUTO(tensor) *other =
            tensors[i]->space || !tensors[i]->plain ? FRL_MOVE(tensors[i]) : NULL;

        if (other)
            FRL_TRY(tensor_clone(other, NULL, &tensors[i]));
    }
    return FRL_OK;
}

/* Whether a run made it, and has the only reference. */
static inline bool tensor_is_fresh(const struct tensor *tensor)
{
    return tensor_is_dense(tensor) && tensor->storage != STORAGE_BORROWED && tensor->plain &&
           atomic_load_explicit(&tensor->object.references, memory_order_relaxed) == 1;
}

#endif
