/* The calls of ferrule/detector.h. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "extension/models.h"
#include "video/detect/detect.h"
#include "video/pixels/picture.h"

enum {
    /* For a model that leaves the size open: the first is quick, and the second the usual one. */
    SMALL_TRIAL = 256,
    USUAL_SIDE = 640,
    COCO_IDS = 91
};

struct detector {
    struct object object;
    struct region region;
    struct hints hints;
    struct feed *feeds;
    size_t input_count, output_count;
    frl_detector_info info;
    frl_image_format format;
};

static const struct handle_kind detector_kind = {.name = "detector", .tag = TAG_DETECTOR};

static void detector_destroy(struct object *object)
{
    region_free(&((struct detector *)object)->region);
    memory_free(object);
}

/* The tensors and the memory of one call. */
struct scratch {
    struct region region;
    struct tensors {
        frl_tensor *items;
        size_t count;
    } inputs, outputs, floats;
};

static frl_status make_slots(struct scratch *scratch, size_t count, struct tensors *out)
{
    FRL_TRY(REGION_NEW(&scratch->region, out->items, count));
    out->count = count;
    return FRL_OK;
}

static void scratch_free(struct scratch *scratch)
{
    const struct tensors lists[] = {scratch->inputs, scratch->outputs, scratch->floats};

    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list].count; i++)
            frl_tensor_release(lists[list].items[i]);
    }
    region_free(&scratch->region);
}

#define SCRATCH(name) __attribute__((cleanup(scratch_free))) struct scratch name = {0}

static frl_status measure(const struct detector *detector, frl_tensor pixels, int64_t *batch,
                          struct extent *size)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    FRL_CHECK(pixels.id, FRL_INVALID_ARGUMENT, "the frame has no tensor");
    FRL_TRY(frl_tensor_get_info(pixels, &info));
    FRL_CHECK((info.rank == 3 || info.rank == 4) && info.count > 0, FRL_INVALID_ARGUMENT,
              "a picture's tensor has 3 or 4 axes, and is not empty");
    const int64_t *sides = info.shape + info.rank - 2 - detector->format.channels_last;

    *batch = info.rank == 4 ? info.shape[0] : 1;
    *size = (struct extent){sides[1], sides[0]};
    return FRL_OK;
}

/* The picture's slot stays empty. */
static frl_status make_inputs(const struct detector *detector, frl_tensor pixels,
                              struct scratch *scratch)
{
    struct extent size;
    int64_t batch = 0;

    FRL_TRY(measure(detector, pixels, &batch, &size));
    FRL_TRY(make_slots(scratch, detector->input_count, &scratch->inputs));
    for (size_t i = 0; i < detector->input_count; i++) {
        if (i != detector->info.input)
            FRL_TRY(feed_make(&detector->feeds[i], batch, size, &scratch->inputs.items[i]));
    }
    return FRL_OK;
}

static frl_status run(const struct detector *detector, frl_predictor predictor, frl_tensor pixels,
                      struct scratch *scratch)
{
    FRL_TRY(make_inputs(detector, pixels, scratch));
    FRL_TRY(make_slots(scratch, detector->output_count, &scratch->outputs));
    scratch->inputs.items[detector->info.input] = pixels;
    const frl_status status =
        frl_predictor_run(predictor, scratch->inputs.items, detector->input_count,
                          scratch->outputs.items, detector->output_count);

    scratch->inputs.items[detector->info.input].id = 0;
    return status;
}

static bool is_plain_float32(const frl_tensor_info *info)
{
    bool is_plain = info->dtype == FRL_FLOAT32 && info->device_type == FRL_DEVICE_CPU &&
                    (uintptr_t)info->data % sizeof(float) == 0 && info->count > 0;
    int64_t stride = 1;

    for (size_t axis = info->rank; is_plain && axis-- > 0; stride *= info->shape[axis])
        is_plain = info->shape[axis] == 1 || info->strides[axis] == stride;
    return is_plain;
}

static frl_status view_output(frl_tensor tensor, frl_tensor *copy, struct output *out)
{
    /* Room for the columns of an output that has no rows. */
    static const float empty[8];
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    FRL_TRY(frl_tensor_get_info(tensor, &info));
    if (info.kind != FRL_KIND_DENSE)
        return FRL_OK;
    out->is_integer = dtype_in(info.dtype, DTYPES_INTEGER);
    if (!is_plain_float32(&info)) {
        FRL_TRY(frl_tensor_convert(tensor, FRL_FLOAT32, copy));
        FRL_TRY(frl_tensor_get_info(*copy, &info));
    }
    out->data = info.count ? info.data : empty;
    out->shape = info.shape;
    out->rank = info.rank;
    out->count = (int64_t)info.count;
    return FRL_OK;
}

static frl_status recognize(const struct detector *detector, const frl_tensor *tensors,
                            struct extent size, struct scratch *scratch, struct rows *out)
{
    struct output *outputs = NULL;

    FRL_TRY(make_slots(scratch, detector->output_count, &scratch->floats));
    FRL_TRY(REGION_NEW(&scratch->region, outputs, detector->output_count));
    for (size_t i = 0; i < detector->output_count; i++) {
        outputs[i].name = detector->hints.output_names[i];
        FRL_TRY(view_output(tensors[i], &scratch->floats.items[i], &outputs[i]));
    }
    return rows_recognize(&detector->hints, outputs, detector->output_count, size, out);
}

/* What Ultralytics' exports say of themselves. Each is "" in other models. */
struct metadata {
    const char *names, *task, *description, *size;
};

static frl_status read_metadata(frl_model model, size_t count, struct region *region,
                                struct metadata *out)
{
    static const char *const keys[] = {"names", "task", "description", "imgsz"};
    const char **values[] = {&out->names, &out->task, &out->description, &out->size};

    *out = (struct metadata){"", "", "", ""};
    for (size_t i = 0; i < count; i++) {
        frl_string key, value;

        FRL_TRY(frl_model_get_property(model, i, &key, &value));
        for (size_t k = 0; k < COUNT_OF(keys); k++) {
            if (key.length == strlen(keys[k]) && memcmp(key.data, keys[k], key.length) == 0)
                FRL_TRY(region_string(region, value.data, value.length, values[k]));
        }
    }
    FRL_CHECK(strcmp(out->task, "obb") != 0, FRL_UNSUPPORTED,
              "the model gives rotated boxes (its task is obb), and only upright ones are known");
    return FRL_OK;
}

static frl_status describe(struct detector *detector, frl_model model,
                           const frl_detector_options *options, struct metadata *metadata)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    struct hints *hints = &detector->hints;
    struct region *region = &detector->region;
    struct lines own = {0};
    const char **names = NULL;

    FRL_TRY(frl_model_get_info(model, &info));
    detector->input_count = info.input_count;
    detector->output_count = info.output_count;
    FRL_TRY(REGION_NEW(region, detector->feeds, info.input_count));
    FRL_TRY(feeds_describe(model, detector->feeds, info.input_count, &detector->info.input));
    FRL_TRY(REGION_NEW(region, names, info.output_count));
    for (size_t i = 0; i < info.output_count; i++) {
        frl_value_info output = FRL_SIZED(frl_value_info);

        FRL_TRY(frl_model_get_output(model, i, &output));
        FRL_TRY(region_string(region, output.name, strlen(output.name), &names[i]));
    }
    hints->output_names = names;
    if (options->form)
        FRL_TRY(region_string(region, options->form, strlen(options->form), &hints->form));
    FRL_TRY(read_metadata(model, info.property_count, region, metadata));
    FRL_TRY(labels_read(&(frl_detector_options){0}, metadata->names, region, &own));
    FRL_TRY(labels_read(options, metadata->names, region, &hints->labels));
    hints->own_class_count = (int64_t)own.count;
    hints->is_transformer = strcasestr(metadata->description, "detr") != NULL;
    for (size_t i = 0; i < info.input_count; i++)
        hints->is_paddle |= detector->feeds[i].role == FEED_SCALE;
    return FRL_OK;
}

static frl_status run_on_blank(struct detector *detector, frl_model model, int64_t side,
                               struct scratch *scratch, struct rows *out)
{
    frl_image_format *format = &detector->format;
    frl_predictor predictor = {0};
    SCOPED_TENSOR blank = {0};

    *format = (frl_image_format){sizeof *format, side, side};
    FRL_TRY(frl_image_format_for_model(model, detector->info.input, format));
    const int64_t channels = format->channels == FRL_CHANNELS_GREY ? 1 : 3;
    const int64_t first[] = {1, channels, format->height, format->width};
    const int64_t last[] = {1, format->height, format->width, channels};

    FRL_TRY(frl_tensor_create((frl_device){0}, format->dtype,
                              (format->channels_last ? last : first) + format->no_batch_axis,
                              COUNT_OF(first) - format->no_batch_axis, &blank));
    FRL_TRY(frl_predictor_create(model, &predictor));
    const frl_status status = run(detector, predictor, blank, scratch);

    frl_predictor_release(predictor);
    FRL_TRY(status, "on a blank picture of %" PRId64 "x%" PRId64, format->width, format->height);
    return recognize(detector, scratch->outputs.items,
                     (struct extent){format->width, format->height}, scratch, out);
}

/* The usual values of the form, or of the family that its details betray. */
static const char *usual_preprocessing(const struct detector *detector, const struct rows *rows)
{
    /* Deformable, Conditional and RF-DETR keep DETR's numbering of COCO, and its pixels. */
    if (rows->score_coding == SCORE_SIGMOID && rows->class_count == COCO_IDS)
        return "detr";
    for (size_t i = 0; i < detector->input_count; i++) {
        if (detector->feeds[i].role == FEED_WIDTH_HEIGHT)
            return "rt-detr";
    }
    return detector->hints.is_transformer ? "rt-detr" : rows->form->preprocess;
}

static frl_status choose_format(struct detector *detector, frl_model model, const char *size)
{
    frl_image_format *format = &detector->format;
    char *end = NULL;
    const int64_t height = strtoll(size + strspn(size, "[( "), &end, 10);
    const int64_t width = strtoll(end + strspn(end, ", "), NULL, 10);

    FRL_TRY(frl_image_format_named(detector->info.preprocess, format));
    /* The YOLOs are run with OpenCV, and their scores would move with smoother pixels. */
    format->no_antialiasing = format->fit >= FRL_FIT_LETTERBOX;
    if (width > 0 && height > 0)
        image_format_set_size(format, width, height);
    return frl_image_format_for_model(model, detector->info.input, format);
}

frl_status frl_detector_create(frl_model model, const frl_detector_options *options,
                               frl_detector *out)
{
    FRL_AUTO(detector) *detector = NULL;
    SCRATCH(small);
    SCRATCH(usual);
    frl_detector_options own;
    struct metadata metadata;
    struct rows rows;

    FRL_REQUIRE(out);
    FRL_TRY(sized_read(options, &own, sizeof own));
    FRL_CHECK(own.confidence >= 0 && own.confidence <= 1 && own.iou >= 0 && own.iou <= 1,
              FRL_INVALID_ARGUMENT, "`confidence` and `iou` are from 0 to 1");
    FRL_TRY(form_check_name(own.form));
    FRL_TRY(MEMORY_NEW(detector, 1));
    object_init(&detector->object, detector_destroy);
    FRL_TRY(describe(detector, model, &own, &metadata));
    frl_status status = run_on_blank(detector, model, SMALL_TRIAL, &small, &rows);

    if (status != FRL_OK && status != FRL_OUT_OF_MEMORY && detector->format.width == SMALL_TRIAL)
        status = run_on_blank(detector, model, USUAL_SIDE, &usual, &rows);
    FRL_TRY(status);
    FRL_TRY(labels_match(&detector->hints.labels, &rows));
    detector->hints.form = detector->info.form = rows.form->name;
    detector->info.preprocess = usual_preprocessing(detector, &rows);
    detector->info.confidence = own.confidence > 0 ? own.confidence : rows.form->confidence;
    detector->info.iou = own.iou > 0 ? own.iou : rows.form->iou;
    FRL_TRY(choose_format(detector, model, metadata.size));
    return handle_create(&detector_kind, detector, &out->id);
}

frl_status frl_detector_release(frl_detector detector)
{
    return handle_release(&detector_kind, detector.id);
}

frl_status frl_detector_get_info(frl_detector handle, frl_detector_info *out)
{
    FRL_PINNED(detector) *detector = NULL;

    FRL_TRY(handle_pin(&detector_kind, handle.id, &detector));
    return sized_write(&detector->info, sizeof detector->info, out);
}

frl_status frl_detector_get_format(frl_detector handle, frl_image_format *out)
{
    FRL_PINNED(detector) *detector = NULL;

    FRL_TRY(handle_pin(&detector_kind, handle.id, &detector));
    return sized_write(&detector->format, sizeof detector->format, out);
}

frl_status frl_detector_make_inputs(frl_detector handle, frl_tensor pixels, frl_tensor *inputs,
                                    size_t input_count)
{
    FRL_PINNED(detector) *detector = NULL;
    SCRATCH(scratch);

    FRL_REQUIRE(inputs);
    FRL_TRY(handle_pin(&detector_kind, handle.id, &detector));
    FRL_CHECK(input_count == detector->input_count, FRL_INVALID_ARGUMENT,
              "the model has %zu inputs, not %zu", detector->input_count, input_count);
    FRL_TRY(make_inputs(detector, pixels, &scratch));
    FRL_TRY(tensor_share(pixels, &scratch.inputs.items[detector->info.input]));
    memcpy(inputs, scratch.inputs.items, input_count * sizeof *inputs);
    scratch.inputs.count = 0;
    return FRL_OK;
}

static float to_source(float position, double start, double extent, int64_t pixels)
{
    return (float)(fmin(fmax((position - start) / extent, 0), 1) * (double)pixels);
}

static frl_status decode(const struct detector *detector, frl_video_frame frame,
                         const frl_tensor *outputs, struct selection *selection)
{
    const struct lines *labels = &detector->hints.labels;
    frl_image_area area = frame.area;
    SCRATCH(scratch);
    struct extent size;
    struct rows rows;
    int64_t batch = 0;

    FRL_TRY(measure(detector, frame.tensor, &batch, &size));
    FRL_CHECK(batch == 1, FRL_INVALID_ARGUMENT, "a frame's tensor holds one picture");
    if (!(area.width > 0 && area.height > 0))
        area = (frl_image_area){0, 0, (double)size.width, (double)size.height};
    frame.width = frame.width > 0 ? frame.width : size.width;
    frame.height = frame.height > 0 ? frame.height : size.height;
    selection->confidence = detector->info.confidence;
    selection->iou = detector->info.iou;
    FRL_TRY(recognize(detector, outputs, size, &scratch, &rows));
    FRL_TRY(rows_select(&rows, size, area, selection));
    for (size_t i = 0; i < selection->count; i++) {
        frl_detection *box = &selection->best[i];

        box->left = to_source(box->left, area.left, area.width, frame.width);
        box->right = to_source(box->right, area.left, area.width, frame.width);
        box->top = to_source(box->top, area.top, area.height, frame.height);
        box->bottom = to_source(box->bottom, area.top, area.height, frame.height);
        if ((size_t)box->index < labels->count && *labels->items[box->index])
            box->label = labels->items[box->index];
    }
    return FRL_OK;
}

frl_status frl_detector_decode(frl_detector handle, const frl_video_frame *frame,
                               const frl_tensor *outputs, size_t output_count,
                               frl_detection *detections, size_t capacity, size_t *count)
{
    FRL_PINNED(detector) *detector = NULL;
    struct selection selection = {.best = detections, .capacity = capacity};
    frl_video_frame own;

    FRL_REQUIRE(frame);
    FRL_REQUIRE(outputs);
    FRL_REQUIRE(detections);
    FRL_REQUIRE(count);
    FRL_TRY(handle_pin(&detector_kind, handle.id, &detector));
    FRL_TRY(sized_read(frame, &own, sizeof own));
    FRL_CHECK(output_count == detector->output_count, FRL_INVALID_ARGUMENT,
              "the model has %zu outputs, not %zu", detector->output_count, output_count);
    FRL_TRY(decode(detector, own, outputs, &selection));
    *count = selection.count;
    return FRL_OK;
}

frl_status frl_detector_run(frl_detector handle, frl_predictor predictor,
                            const frl_video_frame *frame, frl_detection *detections,
                            size_t capacity, size_t *count)
{
    FRL_PINNED(detector) *detector = NULL;
    SCRATCH(scratch);
    frl_video_frame own;

    FRL_REQUIRE(frame);
    FRL_TRY(handle_pin(&detector_kind, handle.id, &detector));
    FRL_TRY(sized_read(frame, &own, sizeof own));
    FRL_TRY(run(detector, predictor, own.tensor, &scratch));
    return frl_detector_decode(handle, frame, scratch.outputs.items, scratch.outputs.count,
                               detections, capacity, count);
}
