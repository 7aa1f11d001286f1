/* The library's one private export. */
#include "video/table.h"

const struct video_table VIDEO_TABLE = {.draw = raster_draw,
                                        .read_header = still_header_read,
                                        .open_decoder = packet_decoder_open,
                                        .decode = packet_decode,
                                        .drain = packet_decoder_drain,
                                        .open_encoder = packet_encoder_open,
                                        .encode = packet_encode};
