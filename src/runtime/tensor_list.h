/* A scoped array of tensor references, on the stack while it is short. */
#ifndef FRL_RUNTIME_TENSOR_LIST_H
#define FRL_RUNTIME_TENSOR_LIST_H

#include "tensor/tensor.h"

enum {
    SHORT_LIST = 16
};

struct tensor_list {
    struct tensor **items;
    size_t count;
    struct tensor *short_items[SHORT_LIST];
};

static inline void tensor_list_drop(struct tensor_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        object_drop(list->items[i]);
    if (list->count > SHORT_LIST)
        memory_free(list->items);
}

/* Gives an empty list `count` NULL items. */
static inline frl_status tensor_list_reserve(struct tensor_list *list, size_t count)
{
    list->items = list->short_items;
    if (count > SHORT_LIST)
        FRL_TRY(MEMORY_NEW(list->items, count));
    list->count = count;
    return FRL_OK;
}

#define TENSOR_LIST(name) __attribute__((cleanup(tensor_list_drop))) struct tensor_list name = {0}

#endif
