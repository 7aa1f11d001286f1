/* The functions of extension/video_table.h, which has their contracts. */
#ifndef FRL_VIDEO_TABLE_H
#define FRL_VIDEO_TABLE_H

#include "extension/video_table.h"

frl_status raster_draw(const struct raster *source, const struct raster *target,
                       const struct drawing *drawing);
frl_status still_header_read(enum codec codec, struct bytes file, struct still_header *out);

frl_status packet_decoder_open(enum codec codec, packet_outcome outcome,
                               struct packet_decoder **out);
frl_status packet_decode(struct packet_decoder *decoder, struct bytes packet, void *ticket);
void packet_decoder_drain(struct packet_decoder *decoder);

frl_status packet_encoder_open(const struct packet_encoding *encoding, struct packet_encoder **out);
frl_status packet_encode(struct packet_encoder *encoder, const struct raster *picture,
                         bool wants_key, int quality, struct packet *out);

#endif
