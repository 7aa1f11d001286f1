/* Groups of calls. Joins, sends and receives wait for one another, so they are put off until the
 * group ends. A collective only queues, and needs no putting off. */
#include "compat/hccl/group.h"

static _Thread_local struct group own_group;

struct group *hccl_group(void)
{
    return &own_group;
}

void hccl_drop_transfers(struct group *group, size_t first)
{
    while (group->transfers.count > first) {
        const struct transfer *transfer = &group->transfers.items[--group->transfers.count];

        frl_tensor_release(transfer->tensor);
        object_drop(transfer->comm);
    }
}

HcclResult HcclGroupStart(void)
{
    own_group.depth++;
    return HCCL_SUCCESS;
}

HcclResult HcclGroupEnd(void)
{
    struct group *group = &own_group;
    HcclResult result = HCCL_SUCCESS;

    HCCL_CHECK(group->depth > 0, HCCL_E_PARA, "this thread has not called HcclGroupStart");
    if (--group->depth > 0)
        return HCCL_SUCCESS;
    if (group->joinings.count > 0)
        result = hccl_join_all(group->joinings.items, group->joinings.count);
    if (result == HCCL_SUCCESS && group->transfers.count > 0)
        result = hccl_queue_transfers(group->transfers.items, group->transfers.count);
    hccl_drop_transfers(group, 0);
    region_free(&group->region);
    *group = (struct group){0};
    return result;
}
