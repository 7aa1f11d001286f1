/* Channels, for both versions of the interface. A send does its work on the caller's thread, and
 * leaves a parcel for a later call or a callback. So a channel has no thread and no backlog: it
 * stops at once, and a program that counts on the hardware's speed loses no picture. */
#ifndef FRL_COMPAT_MEDIA_CHANNEL_H
#define FRL_COMPAT_MEDIA_CHANNEL_H

#include "compat/media/surface.h"

/* How long a send waits for callbacks whose thread stays away. */
#define CALLBACK_PATIENCE_SECONDS 10.0

enum {
    /* Sends that have not been collected. A decoder holds up to 16 back. */
    MOST_PARCELS = 64,
    ANY_NUMBER = INT32_MIN,
    /* Above Linux's descriptors, so that a program that closes one harms nothing. */
    DESCRIPTOR_BASE = 1 << 24,
    CAUSE_BYTES = 384
};

/* ---- parcel.c ---- */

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

/* ---- channel.c ---- */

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

/* ---- flow.c ---- */

frl_status channel_set_state(enum channel_kind kind, int32_t number, enum channel_state state,
                             int64_t allowance);

/* Under the lock. */
bool channel_has_room(const struct channel *channel);

/* Checks that the channel takes sends. With a parcel, also waits for room for it. */
frl_status channel_admit(struct channel *channel, struct parcel *parcel, int32_t milliseconds);

/* Under `working`. The channel holds a parcel until it is finished, or withdrawn. */
void channel_hold(struct channel *channel, struct parcel *parcel);
void channel_withdraw(struct parcel *parcel);
void channel_finish(struct parcel *parcel, frl_status status);

/* Gives a reference to the next parcel that is ready. An encoder's is then lent. */
frl_status channel_take(struct channel *channel, int32_t milliseconds, void *record_address);
frl_status channel_take_back(struct channel *channel, const void *packet);

/* ---- mpi/poll.c ---- */

/* Takes the channel out of any set. */
frl_status channel_forget_watch(enum channel_kind kind, int32_t number);

/* ---- decoding.c ---- */

frl_status channel_make_decoder(struct channel *channel, enum codec codec);

/* Says where the parcel's picture goes. */
frl_status parcel_aim(struct parcel *parcel, const struct picture_place *place,
                      enum padding padding);

frl_status channel_decode(struct channel *channel, struct bytes packet, struct parcel *parcel,
                          int32_t milliseconds);

/* Finishes every parcel that is held. */
void channel_drain(struct channel *channel);

/* Drops every parcel of a decoder that is not started. */
frl_status channel_reset(struct channel *channel);

/* Decodes one file at once, with no channel. */
frl_status parcel_decode_still(struct parcel *parcel, enum codec codec, struct span *file);

/* ---- encoding.c ---- */

/* Video's settings, as a program gives them. */
struct video_request {
    uint32_t profile; /* of H.264: baseline, main, high */
    uint32_t width, height, frame_rate, key_interval;
    enum {
        RATE_CONSTANT,
        RATE_VARIABLE,
        RATE_BY_QUANTIZER
    } rate_mode;
    uint32_t kilobits, quantizer;
};

/* JPEG needs no request. */
frl_status channel_make_encoder(struct channel *channel, enum codec codec,
                                const struct video_request *request);

/* `output` is optional, and `quality` for JPEG. */
frl_status channel_encode(struct channel *channel, struct surface *picture, int quality,
                          struct span *output, struct parcel *parcel, int32_t milliseconds);

/* Encodes one JPEG at once, with no channel. */
frl_status surface_encode_still(struct surface *picture, int quality, struct span *output,
                                uint32_t *bytes);

#endif
