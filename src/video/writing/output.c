/* Muxing into a draft file. */
#include "video/writing/output.h"

#include <stdio.h>
#include <string.h>

enum {
    BUFFER_BYTES = 256 << 10
};

static int write_bytes(void *argument, written_bytes bytes, int count)
{
    struct output *output = argument;
    const frl_status status =
        draft_file_write(output->file, (uint64_t)output->position, bytes, (size_t)count);

    if (status != FRL_OK) {
        output->status = status;
        snprintf(output->error, sizeof output->error, "%s", frl_last_error());
        return AVERROR(EIO);
    }
    output->position += count;
    output->size = max64(output->size, output->position);
    return count;
}

static int64_t seek(void *argument, int64_t offset, int whence)
{
    struct output *output = argument;

    if (whence == AVSEEK_SIZE)
        return output->size;
    return output->position = offset + (whence == SEEK_CUR   ? output->position
                                        : whence == SEEK_END ? output->size
                                                             : 0);
}

static frl_status choose_container(struct output *output, const char *path)
{
    const char *suffix = strrchr(path, '.');
    const AVOutputFormat *kind = suffix ? av_guess_format(NULL, suffix, NULL) : NULL;

    FRL_CHECK(!strstr(path, "://"), FRL_UNSUPPORTED,
              "a writer makes files, and cannot send to a URL");
    FRL_CHECK(kind && kind->video_codec != AV_CODEC_ID_NONE, FRL_INVALID_ARGUMENT,
              "its suffix names no kind of video or picture. Use .mp4, .mkv, .webm or .png, for "
              "instance");
    output->usual_codec =
        av_guess_codec((AVOutputFormat *)kind, NULL, suffix, NULL, AVMEDIA_TYPE_VIDEO);
    output->is_picture = strcmp(kind->name, "image2") == 0;
    FRL_CHECK(output->is_picture || !(kind->flags & AVFMT_NOFILE), FRL_UNSUPPORTED,
              "a writer makes one file, and %s is many", kind->name);
    AV_TRY(avformat_alloc_output_context2(&output->format, NULL,
                                          output->is_picture ? "image2pipe" : kind->name, NULL),
           "setting up the container");
    return FRL_OK;
}

frl_status output_open(struct output *output, const char *path)
{
    const AVStream *video = NULL;
    uint8_t *buffer = NULL;

    FRL_TRY(choose_container(output, path));
    FRL_TRY(draft_file_create(path, &output->file));
    AV_NEW(video, avformat_new_stream(output->format, NULL));
    AV_NEW(buffer, av_malloc(BUFFER_BYTES));
    output->format->pb =
        avio_alloc_context(buffer, BUFFER_BYTES, 1, output, NULL, write_bytes, seek);
    if (!output->format->pb)
        av_free(buffer);
    FRL_CHECK(output->format->pb, FRL_OUT_OF_MEMORY, "out of memory in FFmpeg");
    return FRL_OK;
}

void output_close(struct output *output)
{
    AVIOContext *bytes = output->format ? output->format->pb : NULL;

    avformat_free_context(FRL_MOVE(output->format));
    if (bytes)
        av_freep(&bytes->buffer);
    avio_context_free(&bytes);
    object_drop(FRL_MOVE(output->file));
}

frl_status output_check_codec(const struct output *output, enum AVCodecID id)
{
    const AVOutputFormat *kind = output->format->oformat;
    /* A raw stream or a picture says nothing, and holds its one codec. */
    const bool is_bare = output->is_picture || kind->flags & AVFMT_NOTIMESTAMPS;
    const bool fits_webm = strcmp(kind->name, "webm") != 0 || id == AV_CODEC_ID_VP8 ||
                           id == AV_CODEC_ID_VP9 || id == AV_CODEC_ID_AV1;

    FRL_CHECK(id == output->usual_codec ||
                  (!is_bare && fits_webm && avformat_query_codec(kind, id, FF_COMPLIANCE_NORMAL)),
              FRL_INVALID_ARGUMENT,
              "a file with that suffix cannot hold %s. Use .mkv, or the codec %s",
              avcodec_get_name(id), avcodec_get_name(output->usual_codec));
    return FRL_OK;
}

static frl_status check(const struct output *output, int code)
{
    FRL_CHECK(output->status == FRL_OK, output->status, "%s", output->error);
    return code < 0 ? journal_fail(code, "writing the container") : FRL_OK;
}

frl_status output_begin(struct output *output, const AVCodecContext *video)
{
    AVStream *stream = output->format->streams[0];

    AV_TRY(avcodec_parameters_from_context(stream->codecpar, video), "setting up the container");
    stream->time_base = video->time_base;
    stream->avg_frame_rate = video->framerate;
    stream->sample_aspect_ratio = video->sample_aspect_ratio;
    output->has_begun = true;
    return check(output, AV_CALL(avformat_write_header(output->format, NULL)));
}

frl_status output_write(struct output *output, int stream, AVPacket *packet, AVRational time_base)
{
    packet->stream_index = stream;
    packet->pos = -1;
    av_packet_rescale_ts(packet, time_base, output->format->streams[stream]->time_base);
    return check(output, AV_CALL(av_interleaved_write_frame(output->format, packet)));
}

frl_status output_publish(struct output *output)
{
    FRL_CHECK(output->has_begun, FRL_INVALID_ARGUMENT, "no frame was written");
    FRL_TRY(check(output, AV_CALL(av_write_trailer(output->format))));
    avio_flush(output->format->pb);
    FRL_TRY(check(output, 0));
    return draft_file_publish(output->file);
}
