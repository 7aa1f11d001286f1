/* Version 1's opaque structs. All are one kind of handle, with a number for each property. */
#ifndef FRL_COMPAT_MEDIA_DVPP_DESC_H
#define FRL_COMPAT_MEDIA_DVPP_DESC_H

#include <acl/ops/acl_dvpp.h>

#include "compat/media/channel.h"

#define DESC_KIND_NAME(prefix, name) KIND_##prefix##name,
#define DESC_PROPERTY_NAME(prefix, name, property, type) prefix##name##_##property,

enum desc_kind {
    FERRULE_DVPP_STRUCTS(DESC_KIND_NAME) KIND_acldvppRoiConfig,
    KIND_acldvppBatchPicDesc
};

enum property {
    FERRULE_DVPP_PROPERTIES(DESC_PROPERTY_NAME) aclvencChannelDesc_MaxIpProportion,
    acldvppBorderConfig_Value, /* the bits of a double for each component */
    PROPERTY_COUNT = acldvppBorderConfig_Value + RASTER_COMPONENTS
};

struct desc {
    struct object object;
    enum desc_kind kind;
    _Atomic uint64_t values[PROPERTY_COUNT];
    _Atomic uint64_t given;  /* a bit for each property that the program has set */
    _Atomic int32_t channel; /* its descriptor, or 0 */
    bool is_lent;            /* the program may not destroy it */
    uint32_t member_count;
    acldvppPicDesc *members[];
};

frl_status desc_create(enum desc_kind kind, bool is_lent, void *handle_address);
void desc_release_lent(const void *handle);

/* Gives a reference. */
frl_status desc_find(enum desc_kind kind, const void *handle, struct desc **out);

void desc_set(struct desc *desc, enum property property, uint64_t value);

static inline uint32_t desc_number(const struct desc *desc, enum property property)
{
    return (uint32_t)desc->values[property];
}

static inline uint32_t desc_number_or(const struct desc *desc, enum property property,
                                      uint32_t otherwise)
{
    return desc->given >> property & 1 ? desc_number(desc, property) : otherwise;
}

double desc_border_value(const struct desc *border, uint32_t component);
frl_status desc_find_member(const acldvppBatchPicDesc *batch, size_t index, acldvppPicDesc **out);

/* Of a picture's description. Its format is NV12 unless it has been set. */
struct picture_place desc_place(const struct desc *picture);
frl_status desc_find_place(const acldvppPicDesc *handle, struct picture_place *out);

/* Without the size and strides that an earlier decoding has filled in. */
struct picture_place desc_place_as_given(const struct desc *picture);

/* Tells a picture's description, if that still exists, what was decoded into it. */
void desc_describe(const acldvppPicDesc *handle, const struct parcel *parcel);

/* ---- channel.c ---- */

/* The channel of a channel's description. The first takes one that is not yet open. */
frl_status desc_open_channel(struct desc *desc, struct channel *channel);
frl_status desc_find_channel(enum desc_kind kind, const void *handle, void *record_address);

/* Finishes what a decoder holds, and waits for the callbacks. It closes the channel even so. */
frl_status desc_close_channel(enum desc_kind kind, const void *handle);

#endif
