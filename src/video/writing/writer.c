/* A writer's thread scales and encodes frames, and goes on in software where hardware has stopped.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "video/codecs/encoder.h"
#include "video/writing/audio.h"

enum {
    MOST_CODEC_THREADS = 64,
    LARGEST_RATE = 100000,
    FINE_TICKS = 90000 /* in a second */
};

struct job {
    struct object object;
    struct picture *picture;
    struct marks marks;
    double time;
    int64_t pts;
    struct job *next;
    char caption[];
};

struct writer {
    struct worker worker;
    struct region region;
    const char *path;
    frl_image_format format;
    struct reader *source;
    struct origin_facts facts; /* borrowed from the source, if there is one */

    /* The thread's. */
    struct hardware hardware; /* with `is_auto` while it may yet fall back on software */
    const char *codec;
    struct encoding encoding;
    struct encoder encoder;
    bool encoder_has_failed;
    struct picture_filter filter;
    struct output output;
    struct audio_track tracks[MOST_AUDIO_TRACKS];
    int track_count;
    int64_t frames, frame_ticks, last_pts;
    /* While it may fall back: the frames of which no packet has come yet, oldest first. */
    struct job *in_flight;
};

static const struct handle_kind writer_kind = {
    .name = "video writer", .tag = TAG_VIDEO_WRITER, .released = worker_release};

static void job_destroy(struct object *object)
{
    object_drop(((struct job *)object)->picture);
    memory_free(((struct job *)object)->marks.items);
    memory_free(object);
}

static void forget_jobs(struct job **list, int64_t last_pts)
{
    while (*list && (*list)->pts <= last_pts) {
        struct job *job = *list;

        *list = job->next;
        object_drop(job);
    }
}

static frl_status choose_codec(struct writer *writer)
{
    struct encoding *encoding = &writer->encoding;
    const char *name = writer->codec && strcmp(writer->codec, "h265") == 0 ? "hevc" : writer->codec;
    const AVCodecDescriptor *codec = name ? avcodec_descriptor_get_by_name(name) : NULL;

    encoding->named = name && !codec ? avcodec_find_encoder_by_name(name) : NULL;
    encoding->id = codec ? codec->id : encoding->named ? encoding->named->id : AV_CODEC_ID_NONE;
    FRL_CHECK(!name || avcodec_get_type(encoding->id) == AVMEDIA_TYPE_VIDEO, FRL_UNSUPPORTED,
              "the installed FFmpeg (%s) has no video codec or encoder \"%s\". `ferrule devices` "
              "lists the common ones",
              av_version_info(), name);
    encoding->id = name ? encoding->id : writer->output.usual_codec;
    if (encoding->named) {
        const enum AVHWDeviceType own = hardware_of_codec(encoding->named);

        FRL_CHECK(!writer->hardware.type || writer->hardware.type == own, FRL_INVALID_ARGUMENT,
                  "the encoder %s does not run on %s. Name the codec, %s", name,
                  av_hwdevice_get_type_name(writer->hardware.type), avcodec_get_name(encoding->id));
        writer->hardware.type = own;
        writer->hardware.is_auto &= own != AV_HWDEVICE_TYPE_NONE;
    }
    return output_check_codec(&writer->output, encoding->id);
}

static void choose_timing(struct writer *writer)
{
    struct encoding *encoding = &writer->encoding;
    const AVOutputFormat *kind = writer->output.format->oformat;

    encoding->global_header = kind->flags & AVFMT_GLOBALHEADER;
    encoding->time_base = writer->facts.time_base;
    encoding_fit_clock(encoding, writer->facts.steady_rate, strcmp(kind->name, "avi") == 0);
    writer->frame_ticks =
        max64(av_rescale_q(1, av_inv_q(encoding->frame_rate), encoding->time_base), 1);
}

static frl_status open_on(void *argument, const struct hardware *hardware)
{
    struct writer *writer = argument;

    return encoder_open(&writer->encoder, &writer->encoding, hardware);
}

/* After the header, the new encoder has to carry its parameter sets in its packets, and go on with
 * the decoding times where they stand. */
static frl_status fall_back(struct writer *writer, const char *reason)
{
    worker_notice(&writer->worker, "encoding in software (%s)", reason);
    writer->hardware = (struct hardware){0};
    writer->encoding.named = NULL;
    writer->encoding.keeps_order = writer->output.has_begun;
    writer->encoding.global_header &= !writer->output.has_begun;
    FRL_TRY(open_on(writer, &writer->hardware));
    worker_uses(&writer->worker, writer->encoder.context->codec, AV_HWDEVICE_TYPE_NONE);
    return FRL_OK;
}

static frl_status open_encoder(struct writer *writer)
{
    const struct hardware *hardware = &writer->hardware;
    char reasons[768];
    bool is_open = false;

    writer->encoding.keeps_order = hardware->is_auto;
    if (hardware->is_auto && !hardware->type) {
        is_open =
            hardware_try_each(writer->encoding.id, true, open_on, writer, reasons, sizeof reasons);
    } else {
        const frl_status status = open_on(writer, hardware);

        is_open = status == FRL_OK;
        if (!is_open && !hardware->is_auto)
            return hardware->type ? hardware_blame(hardware, writer->encoding.id, true) : status;
        snprintf(reasons, sizeof reasons, "%s", frl_last_error());
    }
    if (!is_open)
        return fall_back(writer, reasons);
    worker_uses(&writer->worker, writer->encoder.context->codec, writer->encoder.hardware.type);
    return FRL_OK;
}

/* It is no failure, since FFmpeg goes on to take it as a font's name, and programs rely on that. */
static void notice_missing_font(struct writer *writer)
{
    const char *font = writer->filter.font;
    struct stat file;

    if (font && (stat(font, &file) != 0 || !S_ISREG(file.st_mode) || access(font, R_OK) != 0))
        worker_notice(&writer->worker,
                      "the font %s is not a readable file, so one of the system's is used", font);
}

static frl_status open_all(struct writer *writer)
{
    const struct origin_facts *facts = &writer->facts;

    FRL_TRY(output_open(&writer->output, writer->path));
    FRL_TRY(choose_codec(writer));
    choose_timing(writer);
    FRL_TRY(open_encoder(writer));
    notice_missing_font(writer);
    if (writer->output.format->oformat->audio_codec == AV_CODEC_ID_NONE && facts->track_count > 0) {
        worker_notice(&writer->worker, "%s cannot hold sound, so that is left out", writer->path);
        return FRL_OK;
    }
    while (writer->track_count < facts->track_count) {
        const int index = writer->track_count++;

        FRL_TRY(audio_open(&writer->tracks[index], &facts->tracks[index], facts->start_time,
                           &writer->output));
    }
    return FRL_OK;
}

/* The sound that begins before `time`. It waits for the header, unless it is not wanted. */
static frl_status write_audio(struct writer *writer, double time)
{
    while (writer->source && (writer->output.has_begun || writer->track_count == 0)) {
        SCOPED_LISTED_PACKET item = reader_take_audio(writer->source, time);

        if (!item)
            break;
        if (item->packet->stream_index < writer->track_count)
            FRL_TRY(audio_write(&writer->tracks[item->packet->stream_index], item->packet,
                                &writer->output));
    }
    return FRL_OK;
}

static frl_status write_packet(struct writer *writer, AVPacket *packet)
{
    forget_jobs(&writer->in_flight, packet->pts);
    if (!writer->output.has_begun)
        FRL_TRY(output_begin(&writer->output, writer->encoder.context));
    packet->duration = writer->frame_ticks;
    FRL_TRY(output_write(&writer->output, 0, packet, writer->encoding.time_base));
    LOCK_SCOPE(&writer->worker);

    writer->worker.info.frame_count++;
    return FRL_OK;
}

/* NULL drains the encoder. */
static frl_status encode(struct writer *writer, const struct job *job)
{
    SCOPED_FRAME frame = NULL;
    SCOPED_PACKET packet = NULL;

    AV_NEW(packet, av_packet_alloc());
    if (job) {
        AV_NEW(frame, av_frame_alloc());
        FRL_TRY(picture_filter_run(&writer->filter, job->picture, job->caption, job->marks,
                                   writer->encoder.context, writer->encoder.format, frame));
        frame->pts = job->pts;
    }
    frl_status status = encoder_send(&writer->encoder, frame);

    for (bool has_come = true; status == FRL_OK && has_come;) {
        FRL_CHECK(!writer->worker.released, FRL_CANCELLED, "the writer was released");
        status = encoder_receive(&writer->encoder, packet, &has_come);
        if (has_come)
            FRL_TRY(write_packet(writer, packet));
    }
    writer->encoder_has_failed = status != FRL_OK;
    return status;
}

static void forget_all_jobs(struct job **list)
{
    forget_jobs(list, INT64_MAX);
}

static frl_status encode_or_fall_back(struct writer *writer, struct job *job)
{
    const struct hardware hardware = writer->encoder.hardware;
    struct job **end = &writer->in_flight;
    char reason[768];

    while (*end)
        end = &(*end)->next;
    *end = writer->hardware.is_auto ? object_retain(job) : NULL;
    const frl_status status = encode(writer, job);

    if (!writer->encoder_has_failed || !hardware.type)
        return status;
    if (!writer->hardware.is_auto)
        return hardware_blame(&hardware, writer->encoding.id, true);
    __attribute__((cleanup(forget_all_jobs))) struct job *again = FRL_MOVE(writer->in_flight);

    snprintf(reason, sizeof reason, "%s: %s", av_hwdevice_get_type_name(hardware.type),
             frl_last_error());
    FRL_TRY(fall_back(writer, reason));
    for (const struct job *each = again; each; each = each->next)
        FRL_TRY(encode(writer, each));
    return job ? FRL_OK : encode(writer, NULL);
}

static frl_status write_job(struct writer *writer, struct job *job)
{
    const double tick = av_q2d(writer->encoding.time_base);

    FRL_CHECK(writer->frames == 0 || !writer->output.is_picture, FRL_INVALID_ARGUMENT,
              "a picture holds one frame. For more, use a suffix such as .mp4");
    job->pts = llround(fmax(job->time - writer->facts.start_time, 0) / tick);
    if (writer->frames++ > 0 && job->pts <= writer->last_pts)
        job->pts = writer->last_pts + writer->frame_ticks;
    writer->last_pts = job->pts;
    if (writer->filter.aspect.num == 0)
        writer->filter.aspect = picture_aspect(job->picture);
    FRL_TRY(encode_or_fall_back(writer, job));
    return write_audio(writer, job->time);
}

static frl_status write_all(struct writer *writer)
{
    FRL_TRY(open_all(writer));
    worker_opened(&writer->worker);
    for (;;) {
        FRL_AUTO(job) *job = NULL;

        FRL_TRY(worker_consume(&writer->worker, &job));
        if (!job)
            break;
        FRL_TRY(write_job(writer, job));
    }
    FRL_TRY(encode_or_fall_back(writer, NULL));
    const double end =
        (double)(writer->last_pts + writer->frame_ticks) * av_q2d(writer->encoding.time_base) +
        writer->facts.start_time;

    /* Sound may outlast the picture; but not if the picture was stopped early. */
    FRL_TRY(write_audio(writer,
                        writer->source && reader_is_exhausted(writer->source) ? INFINITY : end));
    for (int i = 0; writer->output.has_begun && i < writer->track_count; i++)
        FRL_TRY(audio_write(&writer->tracks[i], NULL, &writer->output));
    return output_publish(&writer->output);
}

static frl_status work(struct worker *worker)
{
    struct writer *writer = (struct writer *)worker;
    const frl_status status = write_all(writer);
    char name[ERROR_CAPACITY / 4];

    forget_all_jobs(&writer->in_flight);
    for (int i = 0; i < writer->track_count; i++)
        audio_close(&writer->tracks[i]);
    picture_filter_close(&writer->filter);
    encoder_close(&writer->encoder);
    output_close(&writer->output);
    text_hide_secrets(writer->path, name, sizeof name);
    FRL_TRY(status, "%s", name);
    return FRL_OK;
}

static void writer_destroy(struct object *object)
{
    struct writer *writer = (struct writer *)object;

    worker_stop(&writer->worker);
    object_drop(writer->source);
    region_free(&writer->region);
    memory_free(writer);
}

static frl_status keep_text(struct writer *writer, const char *text, const char **out)
{
    return text && *text ? region_string(&writer->region, text, strlen(text), out) : FRL_OK;
}

static frl_status adopt_source(struct writer *writer, frl_video_reader source)
{
    struct stat target;

    writer->facts = (struct origin_facts){.time_base = {1, FINE_TICKS},
                                          .frame_rate = {25, 1},
                                          .primaries = AVCOL_PRI_UNSPECIFIED,
                                          .transfer = AVCOL_TRC_UNSPECIFIED};
    if (source.id == 0)
        return FRL_OK;
    FRL_TRY(reader_retain(source, &writer->source));
    writer->facts = *reader_facts(writer->source);
    FRL_CHECK(stat(writer->path, &target) != 0 || target.st_dev != writer->facts.file.st_dev ||
                  target.st_ino != writer->facts.file.st_ino,
              FRL_INVALID_ARGUMENT,
              "%s is the input, and would be overwritten. Choose another name", writer->path);
    return FRL_OK;
}

/* A new size keeps the source's shape on the screen, by pixels that are not square. */
static frl_status describe_encoding(struct writer *writer, const frl_video_writer_options *options)
{
    const struct origin_facts *facts = &writer->facts;
    const bool has_size = options->width || options->height;
    const int64_t width = has_size ? options->width : facts->width;
    const int64_t height = has_size ? options->height : facts->height;
    struct encoding *e = &writer->encoding;

    FRL_CHECK(min64(width, height) > 0 && max64(width, height) <= LARGEST_SIDE,
              FRL_INVALID_ARGUMENT,
              "a video cannot be %" PRId64 "x%" PRId64 ". Give a source, or sides from 1 to %d",
              width, height, LARGEST_SIDE);
    FRL_CHECK((options->frame_rate == 0 || options->frame_rate >= 1.0 / LARGEST_RATE) &&
                  options->frame_rate <= LARGEST_RATE && options->threads >= 0,
              FRL_INVALID_ARGUMENT, "`frame_rate` or `threads` is out of range");
    writer->worker.info.width = e->width = (int)width;
    writer->worker.info.height = e->height = (int)height;
    e->threads = (int)min64(options->threads, MOST_CODEC_THREADS);
    e->frame_rate =
        options->frame_rate > 0 ? av_d2q(options->frame_rate, LARGEST_RATE) : facts->frame_rate;
    if (options->frame_rate > 0 || !writer->source)
        writer->facts.steady_rate = e->frame_rate;
    writer->worker.info.frame_rate = av_q2d(e->frame_rate);
    /* Tensors that were cropped or letterboxed have a shape of their own. */
    const frl_image_format *format = &writer->format;
    const double aspect = format->fit != FRL_FIT_STRETCH && format->height > 0 && has_size
                              ? (double)format->width / (double)format->height
                              : av_q2d(facts->aspect);

    e->pixel_aspect =
        writer->source ? av_d2q(aspect * e->height / e->width, 4096) : (AVRational){1, 1};
    e->colour_space = facts->colour_space != AVCOL_SPC_RGB
                          ? facts->colour_space
                          : usual_colour_space(e->width, e->height);
    e->primaries = facts->primaries;
    e->transfer = facts->transfer;
    e->is_deep = facts->depth > 8;
    return FRL_OK;
}

frl_status frl_video_writer_create(const char *path, const frl_video_writer_options *options,
                                   frl_video_writer *out)
{
    FRL_AUTO(writer) *writer = NULL;
    frl_video_writer_options own;

    FRL_REQUIRE(path);
    FRL_REQUIRE(out);
    FRL_TRY(sized_read(options, &own, sizeof own));
    FRL_TRY(MEMORY_NEW(writer, 1));
    object_init(&writer->worker.object, writer_destroy);
    FRL_TRY(region_string(&writer->region, path, strlen(path), &writer->path));
    FRL_TRY(keep_text(writer, own.codec, &writer->codec));
    FRL_TRY(keep_text(writer, own.codec_options, &writer->encoding.settings));
    FRL_TRY(keep_text(writer, own.font, &writer->filter.font));
    FRL_TRY(image_format_read(own.format, &writer->format));
    FRL_TRY(hardware_parse(own.hwaccel, &writer->hardware));
    FRL_TRY(adopt_source(writer, own.source));
    FRL_TRY(describe_encoding(writer, &own));
    writer->worker.work = work;
    writer->worker.should_stop = own.should_stop;
    writer->worker.should_stop_context = own.should_stop_context;
    FRL_TRY(worker_start(&writer->worker, "ferrule-encode"));
    return handle_create(&writer_kind, writer, &out->id);
}

frl_status frl_video_writer_write(frl_video_writer handle, const frl_video_frame *frame,
                                  const char *caption)
{
    const double latest = 1e10;
    const size_t caption_bytes = caption ? strlen(caption) : 0;
    FRL_PINNED(writer) *writer = NULL;
    struct journal journal = {0};
    JOURNAL_SCOPE(&journal);
    frl_video_frame own;

    FRL_REQUIRE(frame);
    FRL_TRY(worker_pin(&writer_kind, handle.id, &writer));
    FRL_TRY(sized_read(frame, &own, sizeof own));
    FRL_CHECK(fabs(own.time) < latest, FRL_INVALID_ARGUMENT, "a frame's time cannot be %g",
              own.time);
    FRL_AUTO(job) *job = memory_zeroed(1, sizeof *job + caption_bytes + 1);

    if (!job)
        return FRL_OUT_OF_MEMORY;
    object_init(&job->object, job_destroy);
    job->time = own.time;
    memcpy(job->caption, caption ? caption : "", caption_bytes);
    FRL_TRY(own.picture.id ? handle_retain(&picture_kind, own.picture.id, &job->picture)
                           : picture_from_tensor(own.tensor, &writer->format, &job->picture));
    FRL_TRY(marks_make(&own, job->picture, &job->marks));
    return worker_give(&writer->worker, job);
}

frl_status frl_video_writer_finish(frl_video_writer handle)
{
    FRL_PINNED(writer) *writer = NULL;

    FRL_TRY(worker_pin(&writer_kind, handle.id, &writer));
    return worker_close(&writer->worker);
}

frl_status frl_video_writer_get_info(frl_video_writer writer, frl_video_info *out)
{
    return worker_get_info(&writer_kind, writer.id, out);
}

frl_status frl_video_writer_release(frl_video_writer writer)
{
    return handle_release(&writer_kind, writer.id);
}
