/* Making descriptions, and getting and setting their properties. */
#include "compat/media/dvpp/desc.h"

#include <string.h>

enum {
    LARGEST_BATCH = 1 << 16
};

_Static_assert(PROPERTY_COUNT <= 64, "a bit for each");

#define KIND_TEXT(prefix, name) #prefix #name,

static const char *const kind_names[] = {FERRULE_DVPP_STRUCTS(KIND_TEXT) "acldvppRoiConfig",
                                         "acldvppBatchPicDesc"};

static void released(struct object *object)
{
    struct desc *desc = (struct desc *)object;
    const int32_t channel = atomic_exchange(&desc->channel, 0);

    if (channel)
        channel_close(CHANNEL_OF_VERSION_1, channel);
    for (uint32_t i = 0; i < desc->member_count; i++)
        desc_release_lent(desc->members[i]);
}

static const struct handle_kind desc_handles = {
    .name = "media description", .tag = TAG_MEDIA_DESC, .released = released};

void desc_release_lent(const void *handle)
{
    if (handle)
        handle_release(&desc_handles, id_of(handle));
}

static frl_status create(enum desc_kind kind, bool is_lent, uint32_t members, void *handle_address)
{
    FRL_AUTO(desc) *desc = memory_zeroed(1, sizeof *desc + members * sizeof *desc->members);
    frl_status status = FRL_OK;
    uint64_t id = 0;

    if (!desc)
        return FRL_OUT_OF_MEMORY;
    object_init(&desc->object, object_free);
    desc->kind = kind;
    desc->is_lent = is_lent;
    while (status == FRL_OK && desc->member_count < members)
        status = create(KIND_acldvppPicDesc, true, 0, &desc->members[desc->member_count++]);
    if (status == FRL_OK)
        status = handle_create(&desc_handles, desc, &id);
    if (status != FRL_OK)
        released(&desc->object);
    memcpy(handle_address, &(void *){pointer_of(id)}, sizeof(void *));
    return status;
}

frl_status desc_create(enum desc_kind kind, bool is_lent, void *handle_address)
{
    return create(kind, is_lent, 0, handle_address);
}

frl_status desc_find(enum desc_kind kind, const void *handle, struct desc **out)
{
    FRL_CHECK(handle, MEDIA_NULL, "the %s is NULL", kind_names[kind]);
    FRL_TRY(handle_retain(&desc_handles, id_of(handle), out), "the %s", kind_names[kind]);
    FRL_CHECK((*out)->kind == kind, FRL_STALE_HANDLE, "an %s is given for an %s",
              kind_names[(*out)->kind], kind_names[kind]);
    return FRL_OK;
}

static frl_status destroy(enum desc_kind kind, const void *handle)
{
    FRL_AUTO(desc) *desc = NULL;

    FRL_TRY(desc_find(kind, handle, &desc));
    FRL_CHECK(!desc->is_lent, FRL_INVALID_ARGUMENT, "this %s belongs to a batch or a channel",
              kind_names[kind]);
    return handle_release(&desc_handles, id_of(handle));
}

void desc_set(struct desc *desc, enum property property, uint64_t value)
{
    desc->values[property] = value;
    desc->given |= UINT64_C(1) << property;
}

static frl_status set(enum desc_kind kind, const void *handle, enum property property,
                      uint64_t value)
{
    FRL_AUTO(desc) *desc = NULL;

    FRL_TRY(desc_find(kind, handle, &desc));
    desc_set(desc, property, value);
    return FRL_OK;
}

static uint64_t get(const char *call, enum desc_kind kind, const void *handle,
                    enum property property)
{
    FRL_AUTO(desc) *desc = NULL;

    return dvpp_code(call, desc_find(kind, handle, &desc)) ? 0 : desc->values[property];
}

/* NOLINTBEGIN(bugprone-macro-parentheses): definitions */
#define DEFINE_DESTROY(prefix, name)                            \
    aclError prefix##Destroy##name(prefix##name *desc)          \
    {                                                           \
        return DVPP_RESULT(destroy(KIND_##prefix##name, desc)); \
    }

#define DEFINE_STRUCT(prefix, name)                                  \
    prefix##name *prefix##Create##name(void)                         \
    {                                                                \
        prefix##name *desc = NULL;                                   \
        DVPP_RESULT(desc_create(KIND_##prefix##name, false, &desc)); \
        return desc;                                                 \
    }                                                                \
    DEFINE_DESTROY(prefix, name)

#define DEFINE_PROPERTY(prefix, name, property, type)                                     \
    aclError prefix##Set##name##property(prefix##name *desc, type value)                  \
    {                                                                                     \
        return DVPP_RESULT(                                                               \
            set(KIND_##prefix##name, desc, prefix##name##_##property, (uintptr_t)value)); \
    }                                                                                     \
    type prefix##Get##name##property(const prefix##name *desc)                            \
    {                                                                                     \
        return (type)get(__func__, KIND_##prefix##name, desc, prefix##name##_##property); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FERRULE_DVPP_STRUCTS(DEFINE_STRUCT)
FERRULE_DVPP_PROPERTIES(DEFINE_PROPERTY)
DEFINE_DESTROY(acldvpp, RoiConfig)
DEFINE_DESTROY(acldvpp, BatchPicDesc)

aclError acldvppSetRoiConfig(acldvppRoiConfig *config, uint32_t left, uint32_t right, uint32_t top,
                             uint32_t bottom)
{
    FRL_AUTO(desc) *desc = NULL;

    DVPP_TRY(desc_find(KIND_acldvppRoiConfig, config, &desc));
    desc_set(desc, acldvppRoiConfig_Left, left);
    desc_set(desc, acldvppRoiConfig_Right, right);
    desc_set(desc, acldvppRoiConfig_Top, top);
    desc_set(desc, acldvppRoiConfig_Bottom, bottom);
    return ACL_SUCCESS;
}

acldvppRoiConfig *acldvppCreateRoiConfig(uint32_t left, uint32_t right, uint32_t top,
                                         uint32_t bottom)
{
    acldvppRoiConfig *config = NULL;

    if (DVPP_RESULT(desc_create(KIND_acldvppRoiConfig, false, &config)) == ACL_SUCCESS)
        acldvppSetRoiConfig(config, left, right, top, bottom);
    return config;
}

static frl_status create_batch(uint32_t size, acldvppBatchPicDesc **out)
{
    FRL_CHECK(size > 0 && size <= LARGEST_BATCH, FRL_INVALID_ARGUMENT,
              "a batch has from 1 to %d pictures", LARGEST_BATCH);
    return create(KIND_acldvppBatchPicDesc, false, size, out);
}

acldvppBatchPicDesc *acldvppCreateBatchPicDesc(uint32_t batchSize)
{
    acldvppBatchPicDesc *batch = NULL;

    DVPP_RESULT(create_batch(batchSize, &batch));
    return batch;
}

frl_status desc_find_member(const acldvppBatchPicDesc *batch, size_t index, acldvppPicDesc **out)
{
    FRL_AUTO(desc) *desc = NULL;

    FRL_TRY(desc_find(KIND_acldvppBatchPicDesc, batch, &desc));
    FRL_CHECK(index < desc->member_count, FRL_INVALID_ARGUMENT,
              "the batch of %" PRIu32 " has no picture %zu", desc->member_count, index);
    *out = desc->members[index];
    return FRL_OK;
}

acldvppPicDesc *acldvppGetPicDesc(acldvppBatchPicDesc *batch, uint32_t index)
{
    acldvppPicDesc *member = NULL;

    DVPP_RESULT(desc_find_member(batch, index, &member));
    return member;
}

static frl_status find_border(const acldvppBorderConfig *config, uint32_t index, struct desc **out)
{
    FRL_CHECK(index < RASTER_COMPONENTS, FRL_INVALID_ARGUMENT, "a colour has no component %" PRIu32,
              index);
    return desc_find(KIND_acldvppBorderConfig, config, out);
}

aclError acldvppSetBorderConfigValue(acldvppBorderConfig *config, uint32_t index, double value)
{
    FRL_AUTO(desc) *desc = NULL;
    uint64_t bits = 0;

    DVPP_TRY(find_border(config, index, &desc));
    memcpy(&bits, &value, sizeof bits);
    desc_set(desc, acldvppBorderConfig_Value + index, bits);
    return ACL_SUCCESS;
}

double desc_border_value(const struct desc *border, uint32_t component)
{
    const uint64_t bits = border->values[acldvppBorderConfig_Value + component];
    double value = 0;

    memcpy(&value, &bits, sizeof value);
    return value;
}

double acldvppGetBorderConfigValue(const acldvppBorderConfig *config, uint32_t index)
{
    FRL_AUTO(desc) *desc = NULL;

    return DVPP_RESULT(find_border(config, index, &desc)) ? -1 : desc_border_value(desc, index);
}

static const struct parameter {
    enum property property;
    size_t size;
} parameters[] = {
    [ACL_VENC_THREAD_ID_UINT64] = {aclvencChannelDesc_ThreadId, sizeof(uint64_t)},
    [ACL_VENC_CALLBACK_PTR] = {aclvencChannelDesc_Callback, sizeof(void *)},
    [ACL_VENC_PIXEL_FORMAT_UINT32] = {aclvencChannelDesc_PicFormat, sizeof(uint32_t)},
    [ACL_VENC_ENCODE_TYPE_UINT32] = {aclvencChannelDesc_EnType, sizeof(uint32_t)},
    [ACL_VENC_PIC_WIDTH_UINT32] = {aclvencChannelDesc_PicWidth, sizeof(uint32_t)},
    [ACL_VENC_PIC_HEIGHT_UINT32] = {aclvencChannelDesc_PicHeight, sizeof(uint32_t)},
    [ACL_VENC_KEY_FRAME_INTERVAL_UINT32] = {aclvencChannelDesc_KeyFrameInterval, sizeof(uint32_t)},
    [ACL_VENC_BUF_ADDR_PTR] = {aclvencChannelDesc_BufAddr, sizeof(void *)},
    [ACL_VENC_BUF_SIZE_UINT32] = {aclvencChannelDesc_BufSize, sizeof(uint32_t)},
    [ACL_VENC_RC_MODE_UINT32] = {aclvencChannelDesc_RcMode, sizeof(uint32_t)},
    [ACL_VENC_SRC_RATE_UINT32] = {aclvencChannelDesc_SrcRate, sizeof(uint32_t)},
    [ACL_VENC_MAX_BITRATE_UINT32] = {aclvencChannelDesc_MaxBitRate, sizeof(uint32_t)},
    [ACL_VENC_MAX_IP_PROP_UINT32] = {aclvencChannelDesc_MaxIpProportion, sizeof(uint32_t)},
};

static frl_status check_parameter(aclvencChannelDescParamType type, size_t length,
                                  const void *param)
{
    MEDIA_REQUIRE(param);
    FRL_CHECK(type < COUNT_OF(parameters), FRL_INVALID_ARGUMENT, "there is no parameter %u", type);
    FRL_CHECK(length >= parameters[type].size, FRL_INVALID_ARGUMENT,
              "the parameter %u has %zu bytes, and not %zu", type, parameters[type].size, length);
    return FRL_OK;
}

/* These two copy a value's first bytes, since Ferrule runs on little-endian machines alone. */
aclError aclvencSetChannelDescParam(aclvencChannelDesc *channelDesc,
                                    aclvencChannelDescParamType paramType, size_t length,
                                    const void *param)
{
    uint64_t value = 0;

    DVPP_TRY(check_parameter(paramType, length, param));
    memcpy(&value, param, parameters[paramType].size);
    return DVPP_RESULT(
        set(KIND_aclvencChannelDesc, channelDesc, parameters[paramType].property, value));
}

aclError aclvencGetChannelDescParam(const aclvencChannelDesc *channelDesc,
                                    aclvencChannelDescParamType paramType, size_t length,
                                    size_t *paramRetSize, void *param)
{
    FRL_AUTO(desc) *desc = NULL;

    DVPP_REQUIRE(paramRetSize);
    DVPP_TRY(check_parameter(paramType, length, param));
    DVPP_TRY(desc_find(KIND_aclvencChannelDesc, channelDesc, &desc));
    *paramRetSize = parameters[paramType].size;
    memcpy(param, &(uint64_t){desc->values[parameters[paramType].property]}, *paramRetSize);
    return ACL_SUCCESS;
}

struct picture_place desc_place(const struct desc *picture)
{
    return (struct picture_place){
        pointer_of(picture->values[acldvppPicDesc_Data]),
        desc_number(picture, acldvppPicDesc_Size),
        {.format = desc_number_or(picture, acldvppPicDesc_Format, PIXEL_FORMAT_YUV_SEMIPLANAR_420),
         .width = desc_number(picture, acldvppPicDesc_Width),
         .height = desc_number(picture, acldvppPicDesc_Height),
         .width_stride = desc_number(picture, acldvppPicDesc_WidthStride),
         .height_stride = desc_number(picture, acldvppPicDesc_HeightStride)}};
}

struct picture_place desc_place_as_given(const struct desc *picture)
{
    struct picture_place place = desc_place(picture);

    place.layout.width = desc_number_or(picture, acldvppPicDesc_Width, 0);
    place.layout.height = desc_number_or(picture, acldvppPicDesc_Height, 0);
    place.layout.width_stride = desc_number_or(picture, acldvppPicDesc_WidthStride, 0);
    place.layout.height_stride = desc_number_or(picture, acldvppPicDesc_HeightStride, 0);
    return place;
}

frl_status desc_find_place(const acldvppPicDesc *handle, struct picture_place *out)
{
    FRL_AUTO(desc) *desc = NULL;

    FRL_TRY(desc_find(KIND_acldvppPicDesc, handle, &desc));
    *out = desc_place(desc);
    return FRL_OK;
}

void desc_describe(const acldvppPicDesc *handle, const struct parcel *parcel)
{
    FRL_AUTO(desc) *desc = NULL;
    const struct layout *layout = &parcel->target.layout;

    if (desc_find(KIND_acldvppPicDesc, handle, &desc) != FRL_OK)
        return;
    desc_set(desc, acldvppPicDesc_RetCode, parcel->picture_bytes == 0);
    if (parcel->picture_bytes == 0)
        return;
    desc_set(desc, acldvppPicDesc_Size, parcel->picture_bytes);
    desc_set(desc, acldvppPicDesc_Format, layout->format);
    desc->values[acldvppPicDesc_Width] = layout->width;
    desc->values[acldvppPicDesc_Height] = layout->height;
    desc->values[acldvppPicDesc_WidthStride] = layout->width_stride;
    desc->values[acldvppPicDesc_HeightStride] = layout->height_stride;
}
