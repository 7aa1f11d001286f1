/* A container, in a file that has no name until it is whole. */
#ifndef FRL_VIDEO_WRITING_OUTPUT_H
#define FRL_VIDEO_WRITING_OUTPUT_H

#include "video/journal.h"

/* All zeros is closed. The video is stream 0. */
struct output {
    AVFormatContext *format;
    enum AVCodecID usual_codec;
    bool is_picture; /* it holds one frame */
    bool has_begun;
    struct draft_file *file;
    int64_t position, size;
    /* The file's own failure, of which FFmpeg would make "I/O error". */
    frl_status status;
    char error[ERROR_CAPACITY];
};

frl_status output_open(struct output *output, const char *path);
void output_close(struct output *output);

/* Fails if the container is known not to hold the codec. */
frl_status output_check_codec(const struct output *output, enum AVCodecID id);

/* Writes the header. All other streams must have been added. */
frl_status output_begin(struct output *output, const AVCodecContext *video);

/* Takes the packet's contents over. */
frl_status output_write(struct output *output, int stream, AVPacket *packet, AVRational time_base);

frl_status output_publish(struct output *output);

#endif
