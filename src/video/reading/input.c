/* Every wait in here ends when the reader is released. */
#include "video/reading/input.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "video/stills/stills.h"

enum {
    PIPE_BUFFER_BYTES = 64 << 10,
    PIPE_POLL_MILLISECONDS = 20,
    /* Failures in a row, with the position standing still, after which a file is given up. */
    MOST_FRUITLESS_READS = 100
};

/* FFmpeg would go on to the next segment. A live playlist has to, and a download can try again. */
static bool has_missed_segment(const struct input *input)
{
    return input->is_network && input->is_hls && !input->is_live && *input->network.failure;
}

static int should_interrupt(void *argument)
{
    struct input *input = argument;

    if (input->is_network && !input->has_stalled) {
        if (input->network.received != input->position) {
            input->position = input->network.received;
            input->deadline = deadline_after(input->timeout_seconds);
        }
        input->has_stalled = clock_now() > input->deadline;
    }
    return *input->released || input->has_stalled || has_missed_segment(input);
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
    FRL_TRY(network_prepare(&input->network, input->format, input->is_network, options));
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

static frl_status explain_opening(const struct input *input, int code)
{
    if (input->has_stalled)
        return stalled(input);
    FRL_TRY(network_check_trust(NULL));
    FRL_CHECK(!input->is_network || !*input->network.failure,
              code == AVERROR(ENOMEM) ? FRL_OUT_OF_MEMORY : FRL_IO_ERROR, "cannot open it: %s",
              input->network.failure);
    if (code != AVERROR_INVALIDDATA)
        return journal_fail(code, "cannot open it");
    if (av_match_ext(input->name, "heic,heif,hif,avif"))
        return journal_fail(code,
                            "the installed FFmpeg (%s) cannot read this HEIF picture. Convert it "
                            "to JPEG or PNG",
                            av_version_info());
    return journal_fail(code, "it is not a video or a picture, or its index is missing");
}

static frl_status open_format(struct input *input, int segments_back)
{
    SCOPED_DICTIONARY options = NULL;
    char url[2 * PATH_MAX];

    AV_NEW(input->format, avformat_alloc_context());
    input->format->interrupt_callback = (AVIOInterruptCB){should_interrupt, input};
    FRL_TRY(locate(input, url, sizeof url, &options));
    AV_TRY(av_dict_set_int(&options, "live_start_index", -segments_back, 0),
           "setting up the input");
    input->deadline = deadline_after(input->timeout_seconds);
    const int code = AV_CALL(avformat_open_input(&input->format, url, NULL, &options));

    if (code < 0)
        return explain_opening(input, code);
    FRL_TRY(network_check_trust(input->format));
    /* A variant that is missing has been left out, and is no segment. */
    *input->network.failure = '\0';
    input->is_hls = av_match_name("hls", input->format->iformat->name);
    input->is_playlist = input->is_hls || av_match_name("dash", input->format->iformat->name);
    /* Only one that is complete has a duration before its streams have been read. */
    if (input->is_network && input->is_playlist && input->format->duration <= 0)
        input->is_live = true;
    return heif_examine(input->format, &input->orientation);
}

frl_status input_connect(struct input *input, int segments_back)
{
    struct journal *journal = journal_current();

    input_close(input);
    journal->awaits_chunk = journal->has_skipped_fragment = journal->tls_was_forbidden = false;
    input->has_stalled = false;
    input->packets = 0;
    input->video_seconds = 0;
    FRL_TRY(open_format(input, segments_back));
    const int code = AV_CALL(avformat_find_stream_info(input->format, NULL));
    const int index = av_find_best_stream(input->format, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);

    if (index < 0 && input->has_stalled)
        return stalled(input);
    if (code < 0 && !input->has_stalled && !has_missed_segment(input))
        return journal_fail(code, code == AVERROR_EOF || code == AVERROR_INVALIDDATA
                                      ? "it is cut short, or is not a video or a picture"
                                      : "reading its streams");
    FRL_CHECK(index >= 0, FRL_INVALID_ARGUMENT, "it has no video");
    input->video = input->format->streams[index];
    if (input->is_network && input->format->duration <= 0 &&
        !(input->format->pb && avio_size(input->format->pb) > 0))
        input->is_live = true;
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
    packet_list_trim(&input->ahead, NULL);
    input->video = NULL;
    input->is_playlist = input->is_hls = false;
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
        /* DASH's reader says the same of a fragment past the last. */
        if (code == AVERROR_INVALIDDATA && !journal_current()->has_skipped_fragment)
            journal_damage("some of its data make no sense");
        if (input->format->pb && avio_tell(input->format->pb) > position)
            failures = 0;
    }
    return code;
}

/* FFmpeg's code for the failure of the connection itself, or 0. A playlist's has long been closed.
 */
static int transport_error(const struct input *input)
{
    const AVIOContext *bytes = input->is_playlist ? NULL : input->format->pb;

    return bytes && bytes->error != AVERROR_EOF ? bytes->error : 0;
}

static bool lacks_last_chunk(const struct input *input)
{
    const AVIOContext *bytes = input->is_playlist ? NULL : input->format->pb;

    return bytes && bytes->eof_reached && journal_current()->awaits_chunk;
}

/* That is how FFmpeg reports an orderly close of HTTP that declared no length. */
static bool is_closed_in_order(const struct input *input)
{
    return input->is_live && transport_error(input) == AVERROR(EIO) && !lacks_last_chunk(input);
}

bool input_is_failing(const struct input *input)
{
    return input->is_network &&
           (input->has_stalled || has_missed_segment(input) || lacks_last_chunk(input) ||
            (transport_error(input) < 0 && !is_closed_in_order(input)));
}

/* When no packet comes: fails unless the sender meant that. FFmpeg reports the end for most breaks.
 */
static frl_status check_for_break(const struct input *input)
{
    if (input->has_stalled)
        return stalled(input);
    FRL_TRY(network_check_trust(input->format));
    if (input->is_hls) {
        FRL_CHECK(!*input->network.failure, FRL_IO_ERROR, "a part of it cannot be fetched: %s",
                  input->network.failure);
        /* The flag goes when the playlist says that it has ended. */
        FRL_CHECK(!(input->format->ctx_flags & AVFMTCTX_UNSEEKABLE), FRL_IO_ERROR,
                  "its playlist broke off");
    }
    FRL_CHECK(!lacks_last_chunk(input), FRL_IO_ERROR, "the connection broke before its last chunk");
    return input_is_failing(input) ? journal_fail(transport_error(input), "the connection broke")
                                   : FRL_OK;
}

/* FFmpeg may also ask for a fragment past the last, so one that is missing need not be a loss. */
static bool has_lost_fragment(const struct input *input, bool has_ended)
{
    const double leeway = 0.5, whole = (double)input->format->duration / AV_TIME_BASE;

    return journal_current()->has_skipped_fragment &&
           (input->is_live || (has_ended && input->video_seconds < whole - leeway));
}

static frl_status examine(struct input *input, AVPacket *packet)
{
    struct orientation orientation = input->orientation;

    if (packet->stream_index != input->video->index)
        return FRL_OK;
    input->video_seconds += (double)packet->duration * av_q2d(input->video->time_base);
    FRL_TRY(tiff_tags_examine(input->video->codecpar, packet, &orientation));
    return packet_set_orientation(packet, orientation);
}

frl_status input_receive(struct input *input, AVPacket *packet, bool *has_ended)
{
    struct journal *journal = journal_current();
    const int64_t errors = journal->errors;
    const bool is_y4m = strcmp(input->format->iformat->name, "yuv4mpegpipe") == 0;
    const int64_t start = is_y4m ? avio_tell(input->format->pb) : 0;
    const int code = read_past_damage(input, packet);
    const frl_status status = code < 0 && input->is_network ? check_for_break(input) : FRL_OK;

    /* What FFmpeg logs of the connection's end is no damage to the frames. */
    if (status != FRL_OK || input_is_failing(input) || is_closed_in_order(input))
        journal->errors = errors;
    *has_ended = false;
    FRL_TRY(status);
    if (has_lost_fragment(input, code < 0))
        journal_damage("a fragment cannot be fetched");
    if (code >= 0)
        return examine(input, packet);
    *has_ended = code == AVERROR_EOF || code == AVERROR_INVALIDDATA || is_closed_in_order(input);
    /* That demuxer drops a part of a frame without a word. */
    if (*has_ended && is_y4m && avio_tell(input->format->pb) > start)
        journal_damage("its last frame is incomplete");
    if (*has_ended && (transport_error(input) == 0 || is_closed_in_order(input)))
        return FRL_OK;
    return journal_fail(*has_ended ? transport_error(input) : code, "reading it");
}
