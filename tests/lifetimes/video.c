/* Readers, writers and detectors: every step failed in turn, every order of release, fork and exit.
 */
#include <fcntl.h>
#include <ferrule/detector.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/fault_sweep.h"
#include "support/models.h"
#include "support/process.h"

enum {
    FRAMES = 12
};

static frl_video_reader reader;
static frl_video_writer writer;
static frl_video_frame frame = FRL_SIZED(frl_video_frame);

/* With sound that MP4 cannot hold, so that it is converted. */
static void make_clip(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): a constant command */
    CHECK(system("ffmpeg -v error -f lavfi -i testsrc2=64x48:d=0.48 -f lavfi -i sine=d=0.1 "
                 "-c:v libx264 -c:a pcm_s16le in.mkv") == 0);
}

#define STEP(call)                         \
    do {                                   \
        const frl_status status_ = (call); \
        if (status_ != FRL_OK)             \
            return status_;                \
    } while (0)

static void release_frame(void)
{
    CHECK(!frl_tensor_release(frame.tensor) && !frl_video_picture_release(frame.picture));
    frame = (frl_video_frame)FRL_SIZED(frl_video_frame);
}

static frl_status open_both(void)
{
    const frl_video_reader_options reading = {sizeof reading, .threads = 1, .pictures = true,
                                              .audio = true};

    STEP(frl_video_reader_open("in.mkv", &reading, &reader));
    const frl_video_writer_options writing = {
        sizeof writing, reader,       .codec_options = "preset=ultrafast",
        .width = 32,    .height = 24, .threads = 1};

    return frl_video_writer_create("out.mp4", &writing, &writer);
}

/* Pictures and tensors in turn. */
static frl_status transcode(int frames)
{
    STEP(open_both());
    for (int i = 0; i < frames; i++) {
        STEP(frl_video_reader_read(reader, &frame));
        frl_video_frame shown = frame;

        shown.picture.id = i % 2 ? 0 : frame.picture.id;
        STEP(frl_video_writer_write(writer, &shown, NULL));
        release_frame();
    }
    return frl_video_writer_finish(writer);
}

static frl_status transcode_two(void)
{
    return transcode(2);
}

static frl_status draw_a_box(void)
{
    static uint8_t grey[48][64];
    const frl_video_writer_options options = {sizeof options, .codec = "mpeg4", .width = 64,
                                              .height = 48, .threads = 1};

    STEP(frl_tensor_wrap(FRL_UINT8, (int64_t[]){48, 64}, 2, grey, &frame.tensor));
    STEP(frl_video_writer_create("out.mp4", &options, &writer));
    frame.detections = &(frl_detection){8, 8, 40, 40, 0.5F, 0, "a label"};
    frame.detection_count = 1;
    STEP(frl_video_writer_write(writer, &frame, NULL));
    return frl_video_writer_finish(writer);
}

static void close_all(void)
{
    release_frame();
    CHECK(!frl_video_writer_release(writer) && !frl_video_reader_release(reader));
    reader.id = writer.id = 0;
}

/* Returns the number of places. The threads race, so a fault may hit a frame that nobody reads. */
static int sweep(frl_status (*work)(void), enum fault_kind kind, double *slowest_close)
{
    const int descriptors = folder_entries("/proc/self/fd");

    for (int place = 0;; place++) {
        probe_arm(kind, place, false);
        const frl_status status = work();

        CHECK(status == FRL_OK || *frl_last_error());
        const double start = clock_seconds();

        close_all();
        const double seconds = clock_seconds() - start;

        *slowest_close = seconds > *slowest_close ? seconds : *slowest_close;
        CHECK(probe_live_handles() == 0 && probe_live_blocks() == 0);
        CHECK(folder_entries("/proc/self/fd") == descriptors);
        CHECK((unlink("out.mp4") == 0) == (status == FRL_OK) && folder_entries(".") == 1);
        if (!probe_disarm()) {
            CHECK_OK(status);
            return place;
        }
    }
}

static void a_failure_at_any_step_leaves_nothing(void)
{
    double slowest_close = 0;

    make_clip();
    CHECK(sweep(transcode_two, FAULT_LIBRARY_CALL, &slowest_close) > 50);
    CHECK(sweep(transcode_two, FAULT_ALLOCATION, &slowest_close) > 50);
    CHECK(sweep(transcode_two, FAULT_THREAD_START, &slowest_close) == 2);
    printf("slowest close: %.1f ms\n", slowest_close * 1e3);
}

static void a_failure_in_drawing_leaves_nothing(void)
{
    double slowest_close = 0;

    make_clip();
    CHECK(sweep(draw_a_box, FAULT_LIBRARY_CALL, &slowest_close) > 30);
    CHECK(sweep(draw_a_box, FAULT_ALLOCATION, &slowest_close) > 15);
}

static void every_order_of_release_is_right(void)
{
    make_clip();
    for (int order = 0; order < 6; order++) {
        CHECK(!open_both() && !frl_video_reader_read(reader, &frame));
        CHECK_OK(frl_video_writer_write(writer, &frame, "a caption"));
        for (int i = 0; i < 3; i++) {
            const int which = (order / 2 + (order % 2 ? 3 - i : i)) % 3;

            CHECK_OK(which == 0   ? frl_video_reader_release(reader)
                     : which == 1 ? frl_video_writer_release(writer)
                                  : frl_video_picture_release(frame.picture));
        }
        CHECK_STATUS(frl_video_writer_write(writer, &frame, NULL), FRL_STALE_HANDLE);
        CHECK_STATUS(frl_video_reader_release(reader), FRL_STALE_HANDLE);
        CHECK_STATUS(frl_video_picture_release((frl_video_picture){frame.tensor.id}),
                     FRL_STALE_HANDLE);
        CHECK(!frl_tensor_release(frame.tensor) && folder_entries(".") == 1);
    }
}

static void *pass_frames_on(void *count)
{
    frl_video_frame own = FRL_SIZED(frl_video_frame);

    while (frl_video_reader_read(reader, &own) == FRL_OK && own.index >= 0) {
        const frl_status status = frl_video_writer_write(writer, &own, NULL);

        CHECK(status == FRL_OK || status == FRL_STALE_HANDLE);
        CHECK(!frl_tensor_release(own.tensor) && !frl_video_picture_release(own.picture));
        ++*(atomic_int *)count;
    }
    return NULL;
}

static void threads_may_share_them_and_release_them_under_each_other(void)
{
    make_clip();
    for (int enough = 0; enough <= FRAMES; enough++) {
        atomic_int count = 0;

        CHECK_OK(open_both());
        const pthread_t threads[] = {start_thread(pass_frames_on, &count),
                                     start_thread(pass_frames_on, &count)};

        AWAIT(count >= enough);
        CHECK(!frl_video_reader_release(reader) && !frl_video_writer_release(writer));
        join_thread(threads[0]);
        join_thread(threads[1]);
        CHECK(count <= FRAMES && probe_live_blocks() == 0);
    }
}

static bool at_third_asking(void *count)
{
    return ++*(int *)count == 3;
}

static void a_silent_pipe_can_be_given_up(void)
{
    int asked = 0;
    const frl_video_reader_options options = {sizeof options, .should_stop = at_third_asking,
                                              .should_stop_context = &asked};

    CHECK(mkfifo("pipe", 0600) == 0);
    CHECK_STATUS(frl_video_reader_open("pipe", &options, &reader), FRL_CANCELLED);
}

static void use_inherited(void)
{
    CHECK_FAILS(frl_video_reader_read(reader, &frame), FRL_DEVICE_UNAVAILABLE, "fork");
    CHECK_FAILS(frl_video_writer_finish(writer), FRL_DEVICE_UNAVAILABLE, "fork");
    close_all();
}

static void a_forked_child_is_told_and_harms_nothing(void)
{
    atomic_int count = 0;

    make_clip();
    CHECK_OK(open_both());
    finish_child(start_child(use_inherited));
    pass_frames_on(&count);
    CHECK(count == FRAMES && !frl_video_writer_finish(writer) && folder_entries(".") == 2);
    close_all();
}

static void exit_in_mid_stream(void)
{
    CHECK_OK(open_both());
    for (int i = 0; i < FRAMES / 2; i++) {
        CHECK(!frl_video_reader_read(reader, &frame) &&
              !frl_video_writer_write(writer, &frame, NULL));
        release_frame();
    }
    exit(0);
}

static void exit_with_both_at_work_leaves_no_file(void)
{
    make_clip();
    for (int i = 0; i < 5; i++)
        finish_child(start_child(exit_in_mid_stream));
    CHECK(folder_entries(".") == 1);
}

static void a_detections_reserved_pointer_must_be_null(void)
{
    CHECK_OK(draw_a_box());
    frame.detections = &(frl_detection){.reserved = &frame};
    CHECK_STATUS(frl_video_writer_write(writer, &frame, NULL), FRL_INVALID_ARGUMENT);
    CHECK(strstr(frl_last_error(), "`reserved`"));
    close_all();
}

struct detecting {
    frl_model model;
    frl_predictor predictor;
    frl_detector detector;
    frl_detection found[2];
    size_t count;
};

/* It takes the picture's size too, and gives one box of the second class, in float64. */
static void load_detector(void *context)
{
    struct detecting *d = context;
    struct onnx graph = {0};

    onnx_input(&graph, "images", FRL_FLOAT32, "1,3,32,32");
    onnx_input(&graph, "orig_target_sizes", FRL_INT64, "1,2");
    onnx_weight(&graph, "rows", FRL_FLOAT64, "1,1,6", (double[]){4, 8, 16, 24, 0.75, 1});
    onnx_node(&graph, "y = Identity rows");
    onnx_output(&graph, "y", FRL_FLOAT64, "1,1,6");
    *d = (struct detecting){load_model((frl_device){0}, onnx_finish(&graph))};
    CHECK_OK(frl_predictor_create(d->model, &d->predictor));
}

static void forget_detector(void *context)
{
    struct detecting *d = context;

    release_frame();
    CHECK_OK(frl_detector_release(d->detector));
    d->detector.id = 0;
}

static frl_status detect(void *context)
{
    static uint8_t rgb[64][64][3];
    const frl_detector_options options = {sizeof options, .labels_file = "labels.json"};
    frl_image_format format = FRL_SIZED(frl_image_format);
    struct detecting *d = context;
    frl_tensor pixels = {0}, inputs[2];

    d->found->reserved = d;
    STEP(frl_detector_create(d->model, &options, &d->detector));
    STEP(frl_detector_get_format(d->detector, &format));
    STEP(frl_tensor_wrap(FRL_UINT8, (int64_t[]){64, 64, 3}, 3, rgb, &pixels));
    const frl_status status = frl_video_frame_from_tensor(pixels, &format, &frame);

    CHECK_OK(frl_tensor_release(pixels));
    STEP(status);
    STEP(frl_detector_make_inputs(d->detector, frame.tensor, inputs, 2));
    CHECK(!frl_tensor_release(inputs[0]) && !frl_tensor_release(inputs[1]));
    return frl_detector_run(d->detector, d->predictor, &frame, d->found, 2, &d->count);
}

static void check_detection(void *context)
{
    struct detecting *d = context;
    const frl_detector detector = d->detector;

    CHECK(!frl_model_release(d->model) && !frl_predictor_release(d->predictor));
    CHECK(d->count == 1 && d->found->left == 8 && d->found->bottom == 48 &&
          d->found->score == 0.75F);
    CHECK(strcmp(d->found->label, "dog") == 0 && !d->found->reserved);
    forget_detector(d);
    CHECK_STATUS(frl_detector_release(detector), FRL_STALE_HANDLE);
}

static void a_detectors_inputs_share_the_pixels_and_outlive_them(void)
{
    struct detecting d;
    frl_tensor pixels, inputs[2];
    void *own, *shared;

    load_detector(&d);
    CHECK_OK(frl_detector_create(d.model, NULL, &d.detector));
    CHECK_OK(
        frl_tensor_create((frl_device){0}, FRL_FLOAT32, (int64_t[]){1, 3, 32, 32}, 4, &pixels));
    CHECK_OK(frl_detector_make_inputs(d.detector, pixels, inputs, 2));
    CHECK(!frl_tensor_data(pixels, &own) && !frl_tensor_release(pixels));
    CHECK(!frl_tensor_data(inputs[0], &shared) && shared == own && *(float *)shared == 0);
    CHECK(!frl_tensor_release(inputs[0]) && !frl_tensor_release(inputs[1]));
    CHECK(!frl_model_release(d.model) && !frl_predictor_release(d.predictor));
    forget_detector(&d);
}

static void a_detector_that_fails_at_any_step_leaves_nothing(void)
{
    FILE *labels = fopen("labels.json", "we");
    struct detecting detecting;
    const struct fault_trial trial = {load_detector, detect, forget_detector, check_detection,
                                      &detecting};

    CHECK(labels && fputs("[\"cat\", \"dog\"]", labels) >= 0 && fclose(labels) == 0);
    CHECK(sweep_faults(&trial, FAULT_ALLOCATION) > 20);
}

RUN_CASES(CASE(a_failure_in_drawing_leaves_nothing),
          CASE(a_detections_reserved_pointer_must_be_null),
          CASE(a_detectors_inputs_share_the_pixels_and_outlive_them),
          CASE(a_detector_that_fails_at_any_step_leaves_nothing),
          CASE(a_failure_at_any_step_leaves_nothing), CASE(every_order_of_release_is_right),
          CASE(threads_may_share_them_and_release_them_under_each_other),
          CASE(a_silent_pipe_can_be_given_up), CASE(a_forked_child_is_told_and_harms_nothing),
          CASE(exit_with_both_at_work_leaves_no_file))
