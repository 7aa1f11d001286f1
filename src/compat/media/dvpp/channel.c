/* Version 1: memory, and the channels that descriptions stand for. */
#include "compat/media/decoding.h"
#include "compat/media/dvpp/desc.h"
#include "compat/media/flow.h"

/* How long a channel that is being destroyed waits for a thread outside aclrtProcessReport. */
#define PARTING_PATIENCE_SECONDS 0.05

aclError acldvppMalloc(void **devPtr, size_t size)
{
    return aclrtMalloc(devPtr, size, ACL_MEM_MALLOC_HUGE_FIRST);
}

aclError acldvppFree(void *devPtr)
{
    return aclrtFree(devPtr);
}

frl_status desc_open_channel(struct desc *desc, struct channel *channel)
{
    FRL_AUTO(channel) *earlier = NULL;
    int32_t descriptor = desc->channel;

    /* aclFinalize closes channels, and leaves their descriptions. */
    channel_find(CHANNEL_OF_VERSION_1, descriptor, &earlier);
    FRL_CHECK(!earlier, MEDIA_EXISTS, "the description has a channel already");
    channel->state = CHANNEL_STARTED;
    FRL_TRY(channel_open(channel));
    if (atomic_compare_exchange_strong(&desc->channel, &descriptor, channel->descriptor))
        return FRL_OK;
    channel_close(CHANNEL_OF_VERSION_1, channel->descriptor);
    return FRL_FAIL(MEDIA_EXISTS, "another thread has given the description a channel");
}

frl_status desc_find_channel(enum desc_kind kind, const void *handle, void *record_address)
{
    FRL_AUTO(desc) *desc = NULL;

    FRL_TRY(desc_find(kind, handle, &desc));
    return channel_find(CHANNEL_OF_VERSION_1, desc->channel, record_address);
}

frl_status desc_close_channel(enum desc_kind kind, const void *handle)
{
    FRL_AUTO(channel) *channel = NULL;
    frl_status status = desc_find_channel(kind, handle, &channel);

    if (!channel)
        return status;
    /* One that was inherited through fork is only closed. */
    const bool has_callbacks = status == FRL_OK && channel->mailbox;

    if (has_callbacks) {
        FRL_TRY(channel_set_state(CHANNEL_OF_VERSION_1, channel->descriptor, CHANNEL_STOPPED, -1));
        if (kind == KIND_aclvdecChannelDesc)
            channel_drain(channel);
    }
    status = has_callbacks ? ACL_MEDIA.await_letters(channel->mailbox, 0, PARTING_PATIENCE_SECONDS)
                           : FRL_OK;
    FRL_TRY(channel_close(CHANNEL_OF_VERSION_1, channel->descriptor));
    return status;
}

aclError acldvppCreateChannel(acldvppChannelDesc *channelDesc)
{
    FRL_AUTO(desc) *desc = NULL;
    FRL_AUTO(channel) *channel = NULL;

    DVPP_TRY(desc_find(KIND_acldvppChannelDesc, channelDesc, &desc));
    DVPP_TRY(channel_create(CHANNEL_OF_VERSION_1, 0, sizeof *channel, &channel));
    return DVPP_RESULT(desc_open_channel(desc, channel));
}

aclError acldvppDestroyChannel(acldvppChannelDesc *channelDesc)
{
    return DVPP_RESULT(desc_close_channel(KIND_acldvppChannelDesc, channelDesc));
}

uint64_t acldvppGetChannelDescChannelId(const acldvppChannelDesc *channelDesc)
{
    FRL_AUTO(channel) *channel = NULL;

    if (DVPP_RESULT(desc_find_channel(KIND_acldvppChannelDesc, channelDesc, &channel)))
        return 0;
    return (uint64_t)(channel->descriptor - DESCRIPTOR_BASE);
}
