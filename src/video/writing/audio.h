/* A track of sound on its way from a reader to a container: copied if that can hold it, and
 * otherwise encoded anew. */
#ifndef FRL_VIDEO_WRITING_AUDIO_H
#define FRL_VIDEO_WRITING_AUDIO_H

#include "video/pixels/filter.h"
#include "video/reading/reader.h"
#include "video/writing/output.h"

/* All zeros is closed. */
struct audio_track {
    int stream;
    AVRational time_base;
    int64_t start, last_time; /* in that */
    AVCodecContext *decoder, *encoder;
    struct filter filter;
    char form[192]; /* of the sound that the filter was made for */
    int64_t next_sample;
};

/* Adds a stream to the output. `start_time` becomes its time 0. */
frl_status audio_open(struct audio_track *track, const struct track_facts *facts, double start_time,
                      struct output *output);
void audio_close(struct audio_track *track);

/* NULL says that no more will come. */
frl_status audio_write(struct audio_track *track, AVPacket *packet, struct output *output);

#endif
