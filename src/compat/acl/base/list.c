/* A forked child finds a mutex free, whatever its holder was doing. A fork does wait for a lock, so
 * each change is made under one, and what it allocates and frees lies outside. */
#include <string.h>

#include "compat/acl/base/list.h"

frl_status whole_list_insert(struct whole_list *list, size_t position, const void *item,
                             size_t size)
{
    const size_t capacity = 2 * list->capacity + 4;
    FRL_BUFFER(char) *spare = NULL; /* the larger block, and then the old one */

    if (list->count == list->capacity)
        FRL_TRY(MEMORY_NEW(spare, capacity * size));
    if (spare && list->count > 0)
        memcpy(spare, list->items, list->count * size);
    LOCK_SCOPE(list);
    char *items = spare ? spare : list->items;

    if (spare) {
        spare = list->items;
        *list = (struct whole_list){items, list->count, capacity};
    }
    memmove(items + (position + 1) * size, items + position * size,
            (list->count++ - position) * size);
    memcpy(items + position * size, item, size);
    return FRL_OK;
}

void whole_list_remove(struct whole_list *list, size_t position, size_t size)
{
    FRL_BUFFER(char) *emptied = NULL;
    LOCK_SCOPE(list);
    char *items = list->items;

    memmove(items + position * size, items + (position + 1) * size,
            (--list->count - position) * size);
    if (list->count == 0) {
        emptied = items;
        *list = (struct whole_list){0};
    }
}
