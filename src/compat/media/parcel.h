/* What a send to a channel leaves for a later call or a callback. */
#ifndef FRL_COMPAT_MEDIA_PARCEL_H
#define FRL_COMPAT_MEDIA_PARCEL_H

#include "compat/media/surface.h"

enum {
    CAUSE_BYTES = 384
};

/* One send, and what came of it. It is the first member of its front's own record. */
struct parcel {
    struct object object;
    struct parcel *next;
    struct channel *channel; /* while that holds it */
    struct letter *letter;
    bool is_done;
    frl_status status;
    char cause[CAUSE_BYTES]; /* of a failure */

    /* For a decoder. With no memory, no picture is wanted; a size of 0 is the picture's own. */
    struct surface target;
    enum padding padding;
    struct area region;     /* empty for all */
    uint32_t picture_bytes; /* 0 if there is no picture */

    /* From an encoder. */
    void *packet;
    uint32_t packet_bytes, sequence;
    bool owns_packet, is_key;
};

/* `size` is that of the whole record. */
frl_status parcel_create(size_t size, void *record_address);
void parcel_destroy(struct object *object);

/* Makes the parcel's failure this thread's. */
frl_status parcel_result(const struct parcel *parcel);

/* In order. All zeros is empty. Each parcel in it holds a reference. */
struct parcels {
    struct parcel *first, *last;
    int64_t count, bytes;
};

void parcels_push(struct parcels *list, struct parcel *parcel);

/* `parcel` is in the list, or NULL. Returns it. */
struct parcel *parcels_remove(struct parcels *list, struct parcel *parcel);
void parcels_drop(struct parcels *list);

#define SCOPED_PARCELS __attribute__((cleanup(parcels_drop))) struct parcels

#endif
