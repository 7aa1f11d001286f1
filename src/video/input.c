/* Every wait in here ends when the reader is released. */
#include "video/input.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    PIPE_BUFFER_BYTES = 64 << 10,
    PIPE_POLL_MILLISECONDS = 20,
    /* Failures in a row, with the position standing still, after which a file is given up. */
    MOST_FRUITLESS_READS = 100
};

static int should_interrupt(void *argument)
{
    struct input *input = argument;
    const AVIOContext *bytes = input->format ? input->format->pb : NULL;

    if (input->is_network && !input->has_stalled) {
        if (bytes && bytes->pos != input->position) {
            input->position = bytes->pos;
            input->deadline = deadline_after(input->timeout_seconds);
        }
        input->has_stalled = clock_now() > input->deadline;
    }
    return *input->released || input->has_stalled;
}

/* FFmpeg's own reading of a pipe cannot be interrupted. */
static int read_pipe(void *argument, uint8_t *bytes, int capacity)
{
    const struct input *input = argument;
    struct pollfd wanted = {input->descriptor, POLLIN};

    while (!*input->released) {
        if (poll(&wanted, 1, PIPE_POLL_MILLISECONDS) <= 0)
            continue;
        const ssize_t count = read(input->descriptor, bytes, (size_t)capacity);

        if (count >= 0 || (errno != EAGAIN && errno != EINTR))
            return count > 0 ? (int)count : count == 0 ? AVERROR_EOF : AVERROR(errno);
    }
    return AVERROR_EXIT;
}

static frl_status open_pipe(struct input *input, bool is_standard)
{
    AV_NEW(input->pipe, avio_alloc_context(NULL, 0, 0, input, read_pipe, NULL, NULL));
    input->descriptor = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(input->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (input->descriptor < 0)
        return error_from_errno(errno, "cannot open it");
    AV_NEW(input->pipe->buffer, av_malloc(PIPE_BUFFER_BYTES));
    input->pipe->buf_ptr = input->pipe->buf_end = input->pipe->buffer;
    input->pipe->buffer_size = PIPE_BUFFER_BYTES;
    input->format->pb = input->pipe;
    return FRL_OK;
}

/* A name is a file's if there is such a file, whatever colons or percent signs it holds. */
static frl_status locate(struct input *input, char *url, size_t capacity, AVDictionary **options)
{
    const bool is_standard = strcmp(input->name, "-") == 0;

    if (strncmp(input->name, "file://", strlen("file://")) == 0)
        input->name += strlen("file://");
    if ((is_standard ? fstat(STDIN_FILENO, &input->file) : stat(input->name, &input->file)) != 0) {
        if (!strstr(input->name, "://"))
            return error_from_errno(errno, "cannot open it");
        input->is_network = true;
    }
    FRL_CHECK(!S_ISDIR(input->file.st_mode), FRL_IO_ERROR, "it is a folder");
    FRL_CHECK(!S_ISREG(input->file.st_mode) || input->file.st_size > 0, FRL_IO_ERROR,
              "it is empty (0 bytes)");
    snprintf(url, capacity, "%s%s", input->is_network ? "" : "file:", input->name);
    AV_TRY(av_dict_set(options, "pattern_type", "none", 0), "setting up the input");
    /* A file behind another protocol would escape the check that no input is overwritten. */
    if (input->is_network)
        AV_TRY(av_dict_set(options, "protocol_blacklist", "file", 0), "setting up the input");
    /* By default FFmpeg would look at five seconds of a live stream before its first frame. */
    if (input->is_network)
        input->format->max_analyze_duration = AV_TIME_BASE;
    else if (is_standard || !S_ISREG(input->file.st_mode))
        return open_pipe(input, is_standard);
    return FRL_OK;
}

static frl_status stalled(const struct input *input)
{
    return FRL_FAIL(FRL_TIMEOUT, "nothing came for %g seconds", input->timeout_seconds);
}

static frl_status open_format(struct input *input)
{
    SCOPED_DICTIONARY options = NULL;
    char url[2 * PATH_MAX];

    AV_NEW(input->format, avformat_alloc_context());
    input->format->interrupt_callback = (AVIOInterruptCB){should_interrupt, input};
    FRL_TRY(locate(input, url, sizeof url, &options));
    input->deadline = deadline_after(input->timeout_seconds);
    const int code = AV_CALL(avformat_open_input(&input->format, url, NULL, &options));

    if (code < 0 && input->has_stalled)
        return stalled(input);
    if (code < 0)
        return journal_fail(code, "%s",
                            code == AVERROR_INVALIDDATA
                                ? "it is not a video or a picture, or its index is missing"
                                : "cannot open it");
    return FRL_OK;
}

frl_status input_open(struct input *input)
{
    const int64_t errors = journal_current()->errors;

    input_close(input);
    input->has_stalled = false;
    input->packets = 0;
    FRL_TRY(open_format(input));
    const int code = AV_CALL(avformat_find_stream_info(input->format, NULL));
    const int index = av_find_best_stream(input->format, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);

    if (index < 0 && input->has_stalled)
        return stalled(input);
    if (code < 0 && !input->has_stalled)
        return journal_fail(code, "reading its streams");
    FRL_CHECK(index >= 0, FRL_INVALID_ARGUMENT, "it has no video");
    input->video = input->format->streams[index];
    input->is_live = input->is_network && input->format->duration <= 0 &&
                     !(input->format->pb && avio_size(input->format->pb) > 0);
    /* A live stream is joined between two key frames. */
    if (input->is_live) {
        journal_current()->errors = errors;
        input->given_packets = 0;
    }
    return FRL_OK;
}

void input_close(struct input *input)
{
    avformat_close_input(&input->format);
    if (input->pipe) {
        if (input->descriptor >= 0)
            close(input->descriptor);
        av_freep(&input->pipe->buffer);
        avio_context_free(&input->pipe);
    }
    input->video = NULL;
}

/* Returns FFmpeg's code. A demuxer may find its way again after bytes that make no sense. */
static int read_past_damage(struct input *input, AVPacket *packet)
{
    int code = 0;

    for (int failures = 0; failures < MOST_FRUITLESS_READS; failures++) {
        const int64_t position = input->format->pb ? avio_tell(input->format->pb) : 0;

        input->deadline = deadline_after(input->timeout_seconds);
        code = AV_CALL(av_read_frame(input->format, packet));
        if ((code != AVERROR_INVALIDDATA && code != AVERROR(EAGAIN)) || should_interrupt(input))
            break;
        if (code == AVERROR_INVALIDDATA)
            journal_damage("some of its data make no sense");
        if (input->format->pb && avio_tell(input->format->pb) > position)
            failures = 0;
    }
    return code;
}

static frl_status read_one(struct input *input, AVPacket *packet, bool *has_ended)
{
    const int64_t errors = journal_current()->errors;
    const bool is_y4m = strcmp(input->format->iformat->name, "yuv4mpegpipe") == 0;
    const int64_t start = is_y4m ? avio_tell(input->format->pb) : 0;
    int code = read_past_damage(input, packet);
    const int transport_code = input->format->pb ? input->format->pb->error : 0;

    /* That is how FFmpeg reports an orderly close of HTTP that declared no length. */
    if (input->is_live && code < 0 && transport_code == AVERROR(EIO) && !input->has_stalled) {
        journal_current()->errors = errors;
        *has_ended = true;
        return FRL_OK;
    }
    /* What is not live will be read again, so a packet that the failure cut is not given. */
    if (input->is_network && (input->has_stalled || transport_code < 0) &&
        (code < 0 || (!input->is_live && packet->flags & AV_PKT_FLAG_CORRUPT))) {
        journal_current()->errors = errors;
        av_packet_unref(packet);
        return input->has_stalled ? stalled(input)
                                  : journal_fail(transport_code, "the connection broke");
    }
    *has_ended = code == AVERROR_EOF || code == AVERROR_INVALIDDATA;
    /* That demuxer drops a part of a frame without a word. */
    if (*has_ended && is_y4m && avio_tell(input->format->pb) > start)
        journal_damage("its last frame is incomplete");
    if (*has_ended && transport_code < 0 && transport_code != AVERROR_EOF)
        code = transport_code;
    else if (*has_ended)
        return FRL_OK;
    return code < 0 ? journal_fail(code, "reading it") : FRL_OK;
}

frl_status input_read(struct input *input, AVPacket *packet, bool *has_ended)
{
    do {
        av_packet_unref(packet);
        FRL_TRY(read_one(input, packet, has_ended));
    } while (!*has_ended && ++input->packets <= input->given_packets);
    input->given_packets = input->packets;
    if (!*has_ended && packet->flags & AV_PKT_FLAG_CORRUPT)
        journal_damage("a packet is incomplete");
    return FRL_OK;
}
