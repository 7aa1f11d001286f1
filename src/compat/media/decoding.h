/* Decoding packets and files into parcels. */
#ifndef FRL_COMPAT_MEDIA_DECODING_H
#define FRL_COMPAT_MEDIA_DECODING_H

#include "compat/media/channel.h"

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

#endif
