/* Several pictures or batches in the model at once, a core for each. That beats all cores on one
 * picture, whose threads would wait for each other whenever the decoder took a core. */
#include <string.h>

#include "cli/vision/vision.h"

enum {
    /* Each lane has its own working memory, and a larger picture keeps all cores busy alone. */
    MOST_LANES = 16,
    MOST_PIXELS_FOR_LANES = 1 << 20,
    MOST_AXES = 16
};

struct lane {
    const struct lanes *all;
    frl_stream stream;      /* none for a lone lane, which runs on the caller's thread */
    struct session session; /* its own predictor and tensors, on the borrowed model */
    struct region region;
    struct item *items, **alike;
    int64_t count;
};

int lanes_plan(const struct analysis *analysis, int64_t own_pixels, struct lane_plan *plan)
{
    const frl_image_format *format = &analysis->format;
    const int64_t side = max64(format->shorter_side, format->longer_side);
    const int64_t pixels = format->width ? format->width * format->height
                           : side        ? side * side
                                         : own_pixels;
    frl_device_info device = FRL_SIZED(frl_device_info);

    TRY_FRL(frl_device_get_info(analysis->session.device, &device));
    const int64_t count =
        device.type == FRL_DEVICE_CPU && pixels <= MOST_PIXELS_FOR_LANES ? device.threads : 1;

    plan->count = min64(count, MOST_LANES);
    plan->shares_cores = count == 1 || count > MOST_LANES;
    return 0;
}

static int lane_open(struct lane *lane)
{
    const struct analysis *analysis = lane->all->analysis;
    const struct lane_plan *plan = &lane->all->plan;

    TRY_FRL(REGION_NEW(&lane->region, lane->items, plan->batch_size));
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a list of pointers */
    TRY_FRL(REGION_NEW(&lane->region, lane->alike, plan->batch_size));
    if (!analysis->session.model.id)
        return 0;
    for (struct item *item = lane->items; item < lane->items + plan->batch_size; item++) {
        TRY_FRL(REGION_NEW(&lane->region, item->outputs, analysis->session.info.output_count));
        TRY_FRL(REGION_NEW(&lane->region, item->detections, analysis->most_detections));
    }
    lane->session.info = analysis->session.info;
    TRY(session_add_predictor(&lane->session, analysis->session.model));
    if (plan->count > 1)
        TRY_FRL(frl_stream_create(analysis->session.device, &lane->stream));
    return 0;
}

int lanes_open(struct lanes *lanes, const struct analysis *analysis, const struct lane_plan *plan)
{
    *lanes = (struct lanes){*plan, analysis, calloc((size_t)plan->count, sizeof *lanes->items)};
    if (!lanes->items)
        return fail("out of memory");
    while (lanes->count < plan->count) {
        lanes->items[lanes->count].all = lanes;
        TRY(lane_open(&lanes->items[lanes->count++]));
    }
    return 0;
}

static void release_outputs(const struct lane *lane, const struct item *item)
{
    for (size_t i = 0; i < lane->session.info.output_count; i++) {
        frl_tensor_release(item->outputs[i]);
        item->outputs[i].id = 0;
    }
}

static void empty(struct lane *lane)
{
    for (; lane->count > 0; lane->count--) {
        const struct item *item = &lane->items[lane->count - 1];

        frl_tensor_release(item->frame.tensor);
        video.frl_video_picture_release(item->frame.picture);
        release_outputs(lane, item);
    }
}

void lanes_close(struct lanes *lanes)
{
    for (int64_t i = 0; i < lanes->count; i++) {
        struct lane *lane = &lanes->items[i];

        frl_stream_wait(lane->stream, FRL_FOREVER);
        frl_stream_release(lane->stream);
        empty(lane);
        session_close(&lane->session);
        region_free(&lane->region);
    }
    free(lanes->items);
}

static frl_tensor_info info_of(frl_tensor tensor)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    frl_tensor_get_info(tensor, &info);
    return info;
}

static frl_status run(struct lane *lane, frl_tensor pixels)
{
    const struct analysis *analysis = lane->all->analysis;
    const frl_run_options options = {sizeof options,
                                     .single_threaded = !lane->all->plan.shares_cores};
    struct session *session = &lane->session;

    if (analysis->detector.id)
        FRL_TRY(video.frl_detector_make_inputs(analysis->detector, pixels, session->inputs,
                                               session->info.input_count));
    else
        session->inputs[analysis->input] = pixels;
    const frl_status status = session_try(session, &options);

    for (size_t i = 0; i < session->info.input_count; i++) {
        if (session->inputs[i].id != pixels.id)
            frl_tensor_release(session->inputs[i]);
        session->inputs[i].id = 0;
    }
    return status;
}

static frl_status run_alone(struct lane *lane, const struct item *item)
{
    const size_t bytes = lane->session.info.output_count * sizeof *item->outputs;

    release_outputs(lane, item);
    FRL_TRY(run(lane, item->frame.tensor));
    memcpy(item->outputs, lane->session.outputs, bytes);
    memset(lane->session.outputs, 0, bytes);
    return FRL_OK;
}

/* Borrows one of a batch's `count` rows, as a batch of one. */
static frl_status view_row(frl_tensor batch, int64_t row, int64_t count, frl_tensor *out)
{
    const frl_tensor_info info = info_of(batch);
    int64_t shape[MOST_AXES] = {1};

    FRL_CHECK(info.rank > 0 && info.rank <= MOST_AXES && info.shape[0] == count && info.count > 0,
              FRL_UNSUPPORTED, "an output has no row for each picture");
    memcpy(shape + 1, info.shape + 1, (info.rank - 1) * sizeof *shape);
    return frl_tensor_wrap(
        info.dtype, shape, info.rank,
        (char *)info.data + row * info.strides[0] * (int64_t)frl_dtype_size(info.dtype), out);
}

static frl_status run_together(struct lane *lane, struct item **items, int64_t count)
{
    const frl_tensor_info one = info_of(items[0]->frame.tensor);
    const int64_t shape[] = {count, one.shape[1], one.shape[2], one.shape[3]};
    SCOPED_TENSOR batch = {0};

    FRL_TRY(frl_tensor_create((frl_device){0}, one.dtype, shape, COUNT_OF(shape), &batch));
    for (int64_t row = 0; row < count; row++) {
        SCOPED_TENSOR part = {0};

        FRL_TRY(view_row(batch, row, count, &part));
        FRL_TRY(frl_tensor_copy(items[row]->frame.tensor, part));
    }
    FRL_TRY(run(lane, batch));
    for (int64_t row = 0; row < count; row++) {
        for (size_t i = 0; i < lane->session.info.output_count; i++) {
            SCOPED_TENSOR part = {0};

            FRL_TRY(view_row(lane->session.outputs[i], row, count, &part));
            FRL_TRY(frl_tensor_convert(part, info_of(part).dtype, &items[row]->outputs[i]));
        }
    }
    return FRL_OK;
}

static frl_status conclude(const struct lane *lane, struct item *item)
{
    const struct analysis *analysis = lane->all->analysis;
    const struct lane_plan *plan = &lane->all->plan;

    item->frame.detections = item->detections;
    if (analysis->detector.id)
        FRL_TRY(video.frl_detector_decode(analysis->detector, &item->frame, item->outputs,
                                          lane->session.info.output_count, item->detections,
                                          analysis->most_detections, &item->frame.detection_count));
    item->has_results = true;
    return plan->store ? plan->store(plan->context, item) : FRL_OK;
}

static bool succeeds(struct item *item, frl_status status)
{
    if (status != FRL_OK)
        snprintf(item->error, sizeof item->error, "%s", frl_last_error());
    return status == FRL_OK;
}

/* Lists the items that wait, from `first` on, and are of its shape. */
static int64_t find_alike(struct lane *lane, struct item *first)
{
    const frl_tensor_info own = info_of(first->frame.tensor);
    int64_t count = 0;

    for (struct item *item = first; item < lane->items + lane->count; item++) {
        if (!*item->error && !item->has_results &&
            memcmp(info_of(item->frame.tensor).shape, own.shape, own.rank * sizeof *own.shape) == 0)
            lane->alike[count++] = item;
    }
    return count;
}

static void work(void *context, frl_status pending)
{
    struct lane *lane = context;
    const struct lane_plan *plan = &lane->all->plan;

    for (int64_t i = 0; i < lane->count && plan->load; i++)
        succeeds(&lane->items[i], plan->load(plan->context, &lane->items[i]));
    for (struct item *first = lane->items; first < lane->items + lane->count; first++) {
        if (*first->error || first->has_results || !lane->session.predictor.id)
            continue;
        const int64_t count = find_alike(lane, first);
        /* After a batch has failed, each picture gets its own answer or its own error. */
        const bool has_run = count > 1 && run_together(lane, lane->alike, count) == FRL_OK;

        for (int64_t i = 0; i < count; i++) {
            struct item *item = lane->alike[i];

            if (has_run || succeeds(item, run_alone(lane, item)))
                succeeds(item, conclude(lane, item));
        }
    }
}

static int finish_oldest(struct lanes *lanes)
{
    struct lane *lane = &lanes->items[lanes->finished++ % lanes->count];

    if (lane->stream.id)
        TRY_FRL(frl_stream_wait(lane->stream, FRL_FOREVER));
    else
        work(lane, FRL_OK);
    for (int64_t i = 0; i < lane->count; i++)
        TRY(lanes->plan.deliver(lanes->plan.context, &lane->items[i]));
    empty(lane);
    return 0;
}

static int begin(struct lanes *lanes)
{
    struct lane *lane = &lanes->items[lanes->begun++ % lanes->count];

    if (lane->stream.id)
        TRY_FRL(frl_stream_call(lane->stream, work, lane));
    return lanes->begun - lanes->finished == lanes->count ? finish_oldest(lanes) : 0;
}

int lanes_add(struct lanes *lanes, const frl_video_frame *frame, const struct picture_file *file)
{
    struct lane *lane = &lanes->items[lanes->begun % lanes->count];
    struct item *item = &lane->items[lane->count++];

    *item = (struct item){file, frame ? *frame : (frl_video_frame)FRL_SIZED(frl_video_frame),
                          item->outputs, item->detections};
    return lane->count == lanes->plan.batch_size ? begin(lanes) : 0;
}

int lanes_drain(struct lanes *lanes)
{
    if (lanes->items[lanes->begun % lanes->count].count > 0)
        TRY(begin(lanes));
    while (lanes->finished < lanes->begun)
        TRY(finish_oldest(lanes));
    return 0;
}
