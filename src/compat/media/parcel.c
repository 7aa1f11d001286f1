/* Parcels, and lists of them. */
#include "compat/media/parcel.h"

#include <string.h>

void parcel_destroy(struct object *object)
{
    struct parcel *parcel = (struct parcel *)object;

    surface_release(&parcel->target);
    object_drop(parcel->letter);
    if (parcel->owns_packet)
        aclrtFreeHost(parcel->packet);
    memory_free(parcel);
}

frl_status parcel_create(size_t size, void *record_address)
{
    struct parcel *parcel = memory_zeroed(1, size);

    if (!parcel)
        return FRL_OUT_OF_MEMORY;
    object_init(&parcel->object, parcel_destroy);
    memcpy(record_address, &parcel, sizeof parcel);
    return FRL_OK;
}

frl_status parcel_result(const struct parcel *parcel)
{
    return parcel->status == FRL_OK ? FRL_OK : FRL_FAIL(parcel->status, "%s", parcel->cause);
}

static int64_t owned_bytes(const struct parcel *parcel)
{
    return parcel->owns_packet ? parcel->packet_bytes : 0;
}

void parcels_push(struct parcels *list, struct parcel *parcel)
{
    *(list->first ? &list->last->next : &list->first) = parcel;
    list->last = parcel;
    list->count++;
    list->bytes += owned_bytes(parcel);
}

struct parcel *parcels_remove(struct parcels *list, struct parcel *parcel)
{
    struct parcel *before = NULL;

    if (!parcel)
        return NULL;
    for (struct parcel *each = list->first; each != parcel; each = each->next)
        before = each;
    *(before ? &before->next : &list->first) = parcel->next;
    list->last = parcel->next ? list->last : before;
    list->count--;
    list->bytes -= owned_bytes(parcel);
    parcel->next = NULL;
    return parcel;
}

void parcels_drop(struct parcels *list)
{
    while (list->first)
        object_drop(parcels_remove(list, list->first));
}
