/* A list that stays whole across fork. */
#ifndef FRL_COMPAT_ACL_BASE_LIST_H
#define FRL_COMPAT_ACL_BASE_LIST_H

#include "extension/extension.h"

/* A list in a block of its own, whose changes a fork sees whole. All zeros is empty. Its user holds
 * a mutex for each call, and to read it. */
struct whole_list {
    void *items;
    size_t count, capacity;
};

/* `size` is that of each item. */
frl_status whole_list_insert(struct whole_list *list, size_t position, const void *item,
                             size_t size);
void whole_list_remove(struct whole_list *list, size_t position, size_t size);

#endif
