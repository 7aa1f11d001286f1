/* Channels, for both versions of the interface. A send does its work on the caller's thread, and
 * leaves a parcel for a later call or a callback. So a channel has no thread and no backlog: it
 * stops at once, and a program that counts on the hardware's speed loses no picture. */
#ifndef FRL_COMPAT_MEDIA_CHANNEL_H
#define FRL_COMPAT_MEDIA_CHANNEL_H

#include "compat/media/parcel.h"

/* How long a send waits for callbacks whose thread stays away. */
#define CALLBACK_PATIENCE_SECONDS 10.0

enum {
    /* Sends that have not been collected. A decoder holds up to 16 back. */
    MOST_PARCELS = 64,
    ANY_NUMBER = INT32_MIN,
    /* Above Linux's descriptors, so that a program that closes one harms nothing. */
    DESCRIPTOR_BASE = 1 << 24
};

/* Each has its own numbers on each device. The last two go by their descriptors. */
enum channel_kind {
    CHANNEL_DECODER,
    CHANNEL_PNG_DECODER,
    CHANNEL_ENCODER,
    CHANNEL_EDITOR,
    CHANNEL_POLL,
    CHANNEL_OF_VERSION_1
};

enum channel_state {
    CHANNEL_NEW,
    CHANNEL_STARTED,
    CHANNEL_STOPPED,
    CHANNEL_CLOSED
};

/* A channel's place in a poll. */
struct watch {
    int32_t poll; /* 0 for none */
    hi_dvpp_epoll_event event;
    uint64_t reported; /* the channel's `news` when an edge was last reported */
};

/* It is the first member of its front's own record. */
struct channel {
    struct object object;
    enum channel_kind kind;
    int32_t device, number, descriptor;
    uint32_t generation;
    enum codec codec;
    void *engine; /* a packet decoder or encoder, used under `working` */
    struct mutex working;
    /* With these, parcels go to the callback and are not ready. */
    struct mailbox *mailbox;
    aclrtCallback callback;
    int64_t buffer_bytes; /* of an encoder's packets */
    _Atomic bool wants_key, keeps_sent_order;
    _Atomic uint32_t changes; /* its waits are on this word */

    /* Under the lock of `channels`, as is what changes in the front's record. */
    struct channel *next;
    enum channel_state state;
    int64_t allowance; /* of sends, or negative */
    /* In the codec; done; a packet that the program has; one that it has released. */
    struct parcels held, ready, lent, spent;
    uint32_t sends, pictures, failures;
    uint64_t news;
    struct watch watch;
};

extern struct channels {
    struct channel *first; /* the oldest first */
    int32_t last_descriptor;
    int64_t starts;           /* of version 2 */
    _Atomic uint32_t changes; /* raised with each channel's */
} channels;

frl_status channels_start(void);
void channels_end(void);
bool channels_have(enum channel_kind kind);

/* `size` is that of the whole record. Make its engine, and then open it. */
frl_status channel_create(enum channel_kind kind, int32_t number, size_t size,
                          void *record_address);
frl_status channel_open(struct channel *channel);

/* Gives a reference. It does so too for a channel inherited through fork, which it refuses. */
frl_status channel_find(enum channel_kind kind, int32_t number, void *record_address);

/* Ends every wait on it. A send that is at work finishes, and its result is dropped. */
frl_status channel_close(enum channel_kind kind, int32_t number);

/* Under the lock. NULL if there is none. */
struct channel *channel_with_descriptor(int32_t descriptor);

void channel_announce(struct channel *channel);

/* A part of a front's record, which programs get and set whole. */
struct setting {
    enum channel_kind kind;
    size_t offset, size;
};

#define SETTING(kind, record, member) \
    ((struct setting){kind, offsetof(struct record, member), sizeof(((struct record *)0)->member)})

frl_status channel_get(int32_t number, struct setting setting, void *value);
frl_status channel_set(int32_t number, struct setting setting, const void *value);

frl_status deadline_of(int32_t milliseconds, int64_t *out);

#endif
