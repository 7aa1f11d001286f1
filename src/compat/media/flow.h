/* A parcel's way through a channel: admitted, held, finished and taken. */
#ifndef FRL_COMPAT_MEDIA_FLOW_H
#define FRL_COMPAT_MEDIA_FLOW_H

#include "compat/media/channel.h"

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

#endif
