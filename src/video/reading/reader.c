/* A reader's thread turns packets into tensors, and connects again when a stream is lost. */
#include "video/reading/reader.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "video/codecs/decoder.h"
#include "video/pixels/picture.h"
#include "video/reading/input.h"

enum {
    DEFAULT_TIMEOUT_SECONDS = 10,
    DEFAULT_RECONNECTS = 5,
    MOST_CODEC_THREADS = 64,
    /* A guess above this is a container's clock, and no frame rate. */
    FASTEST_STEADY_RATE = 240,
    /* Sound that no writer takes is dropped beyond this. */
    MOST_AUDIO_BYTES = 64 << 20
};

struct reader {
    struct worker worker;
    frl_video_reader_options options;
    frl_image_format format;
    struct hardware hardware;
    struct origin_facts facts;
    _Atomic bool is_exhausted;
    struct packet_list audio; /* under the lock of its own address */

    /* The thread's. */
    struct input input;
    struct decoder decoder;
    int64_t frames, failures;
    double next_time, time_shift;
    bool has_rejoined, has_dropped_audio;
    /* Of the last frame, for those that come out of the decoder when the input is gone. */
    struct orientation orientation;
    AVRational pixel_aspect;
    char name[ERROR_CAPACITY / 4]; /* as it may be shown */
    struct region region;
};

/* A frame on its way to the caller. */
struct arrival {
    struct object object;
    frl_video_frame frame;
    struct picture *picture;
    struct pixels pixels;
};

static const struct handle_kind reader_kind = {
    .name = "video reader", .tag = TAG_VIDEO_READER, .released = worker_release};

static void arrival_destroy(struct object *object)
{
    struct arrival *arrival = (struct arrival *)object;

    object_drop(arrival->picture);
    memory_free(arrival->pixels.data);
    memory_free(arrival);
}

static frl_status note_tracks(struct reader *reader)
{
    const AVFormatContext *format = reader->input.format;
    struct origin_facts *facts = &reader->facts;

    for (unsigned i = 0; i < format->nb_streams && facts->track_count < MOST_AUDIO_TRACKS; i++) {
        const AVStream *stream = format->streams[i];

        if (stream->codecpar->codec_type != AVMEDIA_TYPE_AUDIO)
            continue;
        struct track_facts *track = &facts->tracks[facts->track_count++];

        track->time_base = stream->time_base;
        AV_NEW(track->parameters, avcodec_parameters_alloc());
        AV_TRY(avcodec_parameters_copy(track->parameters, stream->codecpar), "reading its sound");
        AV_TRY(av_dict_copy(&track->metadata, stream->metadata, 0), "reading its sound");
    }
    return FRL_OK;
}

static void note_timing(struct reader *reader)
{
    AVFormatContext *format = reader->input.format;
    AVStream *video = reader->input.video;
    struct origin_facts *facts = &reader->facts;
    const AVRational rates[] = {video->avg_frame_rate, av_guess_frame_rate(format, video, NULL)};

    facts->file = reader->input.file;
    facts->time_base = video->time_base;
    facts->frame_rate = av_q2d(rates[0]) > 0 && rates[0].den   ? rates[0]
                        : av_q2d(rates[1]) > 0 && rates[1].den ? rates[1]
                                                               : (AVRational){25, 1};
    facts->steady_rate = rates[1].den && av_cmp_q(rates[1], facts->frame_rate) > 0 &&
                                 av_q2d(rates[1]) <= FASTEST_STEADY_RATE
                             ? rates[1]
                             : facts->frame_rate;
    if (format->start_time != AV_NOPTS_VALUE)
        facts->start_time = (double)format->start_time / AV_TIME_BASE;
    const double seconds = format->duration > 0 ? (double)format->duration / AV_TIME_BASE : 0;
    LOCK_SCOPE(&reader->worker);

    reader->worker.info.frame_rate = av_q2d(facts->frame_rate);
    reader->worker.info.frame_count =
        video->nb_frames > 0 ? video->nb_frames : llround(seconds * av_q2d(facts->frame_rate));
}

static void note_first_picture(struct reader *reader, const struct picture *picture)
{
    struct origin_facts *facts = &reader->facts;

    facts->depth = av_pix_fmt_desc_get(picture->frame->format)->comp[0].depth;
    facts->aspect = picture_aspect(picture);
    facts->colour_space = picture->frame->colorspace;
    facts->primaries = picture->frame->color_primaries;
    facts->transfer = picture->frame->color_trc;
    LOCK_SCOPE(&reader->worker);

    reader->worker.info.width = facts->width = picture_width(picture);
    reader->worker.info.height = facts->height = picture_height(picture);
}

static void report_fallback(struct reader *reader)
{
    if (*reader->decoder.fallback)
        worker_notice(&reader->worker, "decoding in software (%s)", reader->decoder.fallback);
    reader->decoder.fallback[0] = '\0';
    worker_uses(&reader->worker, reader->decoder.context->codec, reader->decoder.hardware.type);
}

static void report_damage(struct reader *reader)
{
    char what[LOG_LINE_BYTES];

    if (reader->worker.journal.errors == 0 || reader->worker.info.damaged)
        return;
    journal_first_error(&reader->worker.journal, what);
    worker_notice(&reader->worker, "%s is cut short or damaged (%s). Its good frames are used",
                  reader->name, what);
    LOCK_SCOPE(&reader->worker);

    reader->worker.info.damaged = true;
}

/* After a live stream is joined again, its times go on from where they were. */
static double time_of(struct reader *reader, const AVFrame *frame)
{
    const double own = (double)frame->best_effort_timestamp * av_q2d(reader->decoder.time_base);
    const bool is_known = frame->best_effort_timestamp != AV_NOPTS_VALUE;

    if (is_known && reader->has_rejoined)
        reader->time_shift = reader->next_time - own;
    reader->has_rejoined = false;
    const double time = is_known ? own + reader->time_shift : reader->next_time;

    reader->next_time = time + 1 / av_q2d(reader->facts.frame_rate);
    return time;
}

static void settle(struct reader *reader, struct picture *picture)
{
    picture_settle(picture, reader->input.format, reader->input.video);
    if (reader->input.video || reader->frames == 0) {
        reader->orientation = picture->orientation;
        reader->pixel_aspect = picture->frame->sample_aspect_ratio;
    }
    picture->orientation = reader->orientation;
    picture->frame->sample_aspect_ratio = reader->pixel_aspect;
}

static frl_status deliver(struct reader *reader, struct picture *picture)
{
    FRL_AUTO(arrival) *arrival = NULL;

    settle(reader, picture);
    FRL_TRY(MEMORY_NEW(arrival, 1));
    object_init(&arrival->object, arrival_destroy);
    arrival->frame = (frl_video_frame){.index = reader->frames,
                                       .time = time_of(reader, picture->frame),
                                       .width = picture_width(picture),
                                       .height = picture_height(picture)};
    arrival->picture = reader->options.pictures ? object_retain(picture) : NULL;
    if (!reader->options.no_tensors)
        FRL_TRY(picture_to_pixels(picture, &reader->format, &arrival->pixels));
    arrival->frame.area = arrival->pixels.area;
    report_fallback(reader);
    if (reader->frames++ == 0) {
        note_first_picture(reader, picture);
        worker_opened(&reader->worker);
    }
    report_damage(reader);
    return worker_produce(&reader->worker, arrival);
}

/* Delivers frames until the decoder needs a packet, or has ended. */
static frl_status deliver_decoded(struct reader *reader)
{
    for (;;) {
        FRL_AUTO(picture) *picture = NULL;
        const struct decoder *decoder = &reader->decoder;
        enum decoded result = DECODED_FRAME;

        FRL_TRY(picture_create(&picture));
        const frl_status status = decoder_next(&reader->decoder, picture->frame, &result);

        if (status != FRL_OK && decoder->hardware.type)
            return hardware_blame(&decoder->hardware, decoder->parameters->codec_id, false);
        if (status != FRL_OK || result != DECODED_FRAME)
            return status;
        FRL_TRY(deliver(reader, picture));
    }
}

static frl_status drain(struct reader *reader)
{
    decoder_feed(&reader->decoder, NULL);
    return deliver_decoded(reader);
}

static frl_status open_decoder(struct reader *reader)
{
    const AVStream *video = reader->input.video;

    decoder_close(&reader->decoder);
    const frl_status status = decoder_open(&reader->decoder, video->codecpar, video->time_base,
                                           &reader->hardware, (int)reader->options.threads);

    if (status != FRL_OK && reader->hardware.type)
        return hardware_blame(&reader->hardware, video->codecpar->codec_id, false);
    /* Hardware that was not there at first is not looked for at each new connection. */
    reader->hardware.is_auto = reader->decoder.hardware.is_auto;
    return status;
}

static void keep_audio(struct reader *reader, struct listed_packet **item)
{
    AVStream *const *streams = reader->input.format->streams;
    AVPacket *packet = (*item)->packet;
    const AVStream *stream = streams[packet->stream_index];
    SCOPED_LISTED_PACKET oldest = NULL;
    int index = 0;

    for (int i = 0; i < packet->stream_index; i++)
        index += streams[i]->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
    if (index >= reader->facts.track_count || reader->has_rejoined ||
        reader->facts.tracks[index].parameters->codec_id != stream->codecpar->codec_id)
        return;
    const AVRational time_base = reader->facts.tracks[index].time_base;
    const int64_t shift = llround(reader->time_shift / av_q2d(time_base));

    av_packet_rescale_ts(packet, stream->time_base, time_base);
    packet->pts += packet->pts == AV_NOPTS_VALUE ? 0 : shift;
    packet->dts += packet->dts == AV_NOPTS_VALUE ? 0 : shift;
    packet->stream_index = index;
    {
        LOCK_SCOPE(&reader->audio);
        packet_list_push(&reader->audio, FRL_MOVE(*item));
        oldest = reader->audio.bytes > MOST_AUDIO_BYTES ? packet_list_pop(&reader->audio) : NULL;
    }
    if (oldest && !reader->has_dropped_audio)
        worker_notice(&reader->worker, "some sound is lost: it runs too far ahead of the writer");
    reader->has_dropped_audio |= oldest != NULL;
}

/* `status` is the input's failure. If that stands, the frames that the decoder holds come first. */
static frl_status reconnect(struct reader *reader, frl_status status)
{
    /* A playlist may go on without a gap, and so with the decoder as it is. */
    const bool drains_first = reader->input.is_live && reader->input.trail.count == 0;
    struct saved_error cause;

    error_save(&cause);
    if (drains_first)
        FRL_TRY(drain(reader));
    while (reader->input.is_network && status != FRL_UNSUPPORTED &&
           reader->failures < reader->options.reconnects) {
        FRL_TRY(worker_sleep(&reader->worker, fmin(0.1 * pow(3, (double)reader->failures++), 5)));
        const int64_t errors = reader->worker.journal.errors;

        if (input_open(&reader->input) != FRL_OK) {
            reader->worker.journal.errors = errors;
            continue;
        }
        worker_notice(&reader->worker, "%s: %s. It is connected again", reader->name,
                      cause.message);
        {
            LOCK_SCOPE(&reader->worker);
            reader->worker.info.reconnects++;
        }
        if (!reader->input.has_gap)
            return FRL_OK;
        FRL_TRY(drain(reader));
        reader->has_rejoined = true;
        return open_decoder(reader);
    }
    FRL_TRY(drain(reader));
    if (reader->failures == 0)
        return error_restore(&cause, status);
    return FRL_FAIL(status, "%s, and %" PRId64 " new connections did no better", cause.message,
                    reader->failures);
}

static frl_status read_all(struct reader *reader)
{
    FRL_TRY(input_open(&reader->input));
    note_timing(reader);
    if (reader->options.audio)
        FRL_TRY(note_tracks(reader));
    FRL_TRY(open_decoder(reader));
    for (bool has_ended = false; !has_ended;) {
        SCOPED_LISTED_PACKET item = NULL;

        FRL_CHECK(!reader->worker.released, FRL_CANCELLED, "the reader was released");
        const frl_status status = input_read(&reader->input, &item);

        has_ended = status == FRL_OK && !item;
        if (status != FRL_OK) {
            FRL_TRY(reconnect(reader, status));
        } else if (has_ended) {
            if (reader->input.is_live)
                worker_notice(&reader->worker, "%s: its sender has ended it", reader->name);
            FRL_TRY(drain(reader));
        } else if (item->packet->stream_index == reader->input.video->index) {
            reader->failures = 0;
            decoder_feed(&reader->decoder, FRL_MOVE(item));
            FRL_TRY(deliver_decoded(reader));
        } else {
            keep_audio(reader, &item);
        }
    }
    report_damage(reader);
    if (reader->frames > 0)
        return FRL_OK;
    return FRL_FAIL(FRL_IO_ERROR, "none of its frames can be decoded (%s)",
                    reader->worker.info.damaged ? reader->worker.journal.first_error
                                                : "it has none");
}

static frl_status work(struct worker *worker)
{
    struct reader *reader = (struct reader *)worker;
    const frl_status status = read_all(reader);

    decoder_close(&reader->decoder);
    input_close(&reader->input);
    FRL_TRY(status, "%s", reader->name);
    return FRL_OK;
}

static void reader_destroy(struct object *object)
{
    struct reader *reader = (struct reader *)object;

    if (worker_stop(&reader->worker)) {
        packet_list_trim(&reader->audio, NULL);
        for (int i = 0; i < reader->facts.track_count; i++) {
            avcodec_parameters_free(&reader->facts.tracks[i].parameters);
            av_dict_free(&reader->facts.tracks[i].metadata);
        }
    }
    region_free(&reader->region);
    memory_free(reader);
}

static frl_status adopt_trust(struct reader *reader)
{
    const char *ca_file = reader->options.ca_file;

    reader->input.network.insecure = reader->options.insecure;
    if (!ca_file)
        return FRL_OK;
    FRL_CHECK(!reader->options.insecure, FRL_INVALID_ARGUMENT,
              "`insecure` checks no certificate, so a CA file is of no use with it");
    /* FFmpeg would blame the server's certificate. */
    if (access(ca_file, R_OK) != 0)
        return error_from_errno(errno, "cannot read the CA file %s", ca_file);
    return region_string(&reader->region, ca_file, strlen(ca_file), &reader->input.network.ca_file);
}

static frl_status adopt_options(struct reader *reader, const frl_video_reader_options *options)
{
    frl_video_reader_options *own = &reader->options;

    FRL_TRY(sized_read(options, own, sizeof *own));
    FRL_TRY(image_format_read(own->format, &reader->format));
    FRL_TRY(hardware_parse(own->hwaccel, &reader->hardware));
    FRL_TRY(check_timeout(own->timeout_seconds));
    FRL_CHECK(own->threads >= 0, FRL_INVALID_ARGUMENT, "`threads` is negative");
    own->threads = min64(own->threads, MOST_CODEC_THREADS);
    own->reconnects = own->reconnects ? own->reconnects : DEFAULT_RECONNECTS;
    reader->input.timeout_seconds =
        own->timeout_seconds != 0 ? own->timeout_seconds : DEFAULT_TIMEOUT_SECONDS;
    reader->input.released = &reader->worker.released;
    FRL_TRY(adopt_trust(reader));
    reader->worker.work = work;
    reader->worker.should_stop = own->should_stop;
    reader->worker.should_stop_context = own->should_stop_context;
    return FRL_OK;
}

frl_status frl_video_reader_open(const char *input, const frl_video_reader_options *options,
                                 frl_video_reader *out)
{
    FRL_AUTO(reader) *reader = NULL;

    FRL_REQUIRE(input);
    FRL_REQUIRE(out);
    FRL_TRY(MEMORY_NEW(reader, 1));
    object_init(&reader->worker.object, reader_destroy);
    FRL_TRY(region_string(&reader->region, input, strlen(input), &reader->input.name));
    text_hide_secrets(input, reader->name, sizeof reader->name);
    FRL_TRY(adopt_options(reader, options));
    FRL_TRY(worker_start(&reader->worker, "ferrule-decode"));
    return handle_create(&reader_kind, reader, &out->id);
}

frl_status frl_video_reader_read(frl_video_reader handle, frl_video_frame *out)
{
    FRL_PINNED(reader) *reader = NULL;
    FRL_AUTO(arrival) *arrival = NULL;
    SCOPED_TENSOR tensor = {0};

    FRL_TRY(worker_pin(&reader_kind, handle.id, &reader));
    FRL_TRY(sized_write(&(frl_video_frame){.index = -1}, sizeof *out, out));
    FRL_TRY(worker_take(&reader->worker, &arrival));
    reader->is_exhausted = !arrival;
    if (!arrival)
        return FRL_OK;
    if (arrival->pixels.data)
        FRL_TRY(pixels_to_tensor(&arrival->pixels, reader->format.dtype, &tensor));
    if (arrival->picture)
        FRL_TRY(handle_create(&picture_kind, arrival->picture, &arrival->frame.picture.id));
    arrival->frame.tensor = tensor;
    tensor.id = 0;
    return sized_write(&arrival->frame, sizeof *out, out);
}

frl_status frl_video_reader_get_info(frl_video_reader reader, frl_video_info *out)
{
    return worker_get_info(&reader_kind, reader.id, out);
}

frl_status frl_video_reader_release(frl_video_reader reader)
{
    return handle_release(&reader_kind, reader.id);
}

frl_status frl_image_load(const char *path, const frl_image_format *format, frl_tensor *out)
{
    const frl_video_reader_options options = {sizeof options, format, .threads = 1};
    frl_video_frame frame = FRL_SIZED(frl_video_frame);
    frl_video_reader reader = {0};

    FRL_REQUIRE(out);
    FRL_TRY(frl_video_reader_open(path, &options, &reader));
    const frl_status status = frl_video_reader_read(reader, &frame);

    frl_video_reader_release(reader);
    if (status == FRL_OK)
        *out = frame.tensor;
    return status;
}

frl_status reader_retain(frl_video_reader handle, struct reader **out)
{
    FRL_PINNED(reader) *reader = NULL;

    FRL_TRY(worker_pin(&reader_kind, handle.id, &reader));
    *out = object_retain(reader);
    return FRL_OK;
}

const struct origin_facts *reader_facts(const struct reader *reader)
{
    return &reader->facts;
}

struct listed_packet *reader_take_audio(struct reader *reader, double time)
{
    LOCK_SCOPE(&reader->audio);
    const AVPacket *packet = reader->audio.first ? reader->audio.first->packet : NULL;

    if (packet &&
        (double)packet->pts * av_q2d(reader->facts.tracks[packet->stream_index].time_base) >= time)
        return NULL;
    return packet_list_pop(&reader->audio);
}

bool reader_is_exhausted(const struct reader *reader)
{
    return reader->is_exhausted;
}
