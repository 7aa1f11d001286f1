/* The rules and the portable kernels of RoiAlign and MaxRoiPool. */
#include "ops/image/roi.h"

#include <math.h>
#include <string.h>

#include "ops/arguments.h"
#include "ops/image/sample.h"
#include "ops/real.h"

enum {
    /* The work grows with its square, whatever the sizes of the tensors. */
    LARGEST_SAMPLING_RATIO = 256
};

static frl_status parse_scale(const struct node *node, struct roi_params *roi)
{
    FRL_CHECK(roi->bins[0] > 0 && roi->bins[1] > 0, FRL_BAD_MODEL,
              "the output's height and width are %" PRId64 " and %" PRId64, roi->bins[0],
              roi->bins[1]);
    roi->scale = 1;
    return attribute_float(node, "spatial_scale", &roi->scale);
}

static frl_status roi_align_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const transforms[] = {"output_half_pixel", "half_pixel", NULL};
    struct roi_params *roi = params;

    *roi = (struct roi_params){.bins = {1, 1}, .half_pixel = node->opset >= 16};
    FRL_TRY(attribute_choice(node, "mode", modes, &roi->takes_maximum));
    FRL_TRY(attribute_choice(node, "coordinate_transformation_mode", transforms, &roi->half_pixel));
    FRL_TRY(attribute_int(node, "output_height", &roi->bins[0]));
    FRL_TRY(attribute_int(node, "output_width", &roi->bins[1]));
    FRL_TRY(attribute_int(node, "sampling_ratio", &roi->samples));
    FRL_CHECK(roi->samples <= LARGEST_SAMPLING_RATIO, FRL_UNSUPPORTED,
              "sampling_ratio is %" PRId64 ", above the limit of %d", roi->samples,
              LARGEST_SAMPLING_RATIO);
    roi->samples = max64(roi->samples, 0);
    return parse_scale(node, roi);
}

static frl_status max_roi_pool_parse(const struct node *node, struct region *region, void *params)
{
    struct roi_params *roi = params;
    struct int_list bins = {0};

    FRL_TRY(attribute_ints(node, "pooled_shape", &bins));
    FRL_CHECK(bins.count == 2, FRL_BAD_MODEL, "pooled_shape must have 2 entries, not %zu",
              bins.count);
    memcpy(roi->bins, bins.items, sizeof roi->bins);
    return parse_scale(node, roi);
}

/* A region is [x1, y1, x2, y2]. Without ROI_IMAGE_INDICES, its image's index comes before those. */
static frl_status roi_shape(const struct op_call *call)
{
    const struct roi_params *roi = call->params;
    const struct shape *images = &call->inputs[ROI_IMAGES].shape;
    const struct shape *regions = &call->inputs[ROI_REGIONS].shape;
    int columns = op_has_input(call, ROI_IMAGE_INDICES) ? 4 : 5;

    OP_CHECK(images->rank == 4 && shape_span(images, 2, 4) > 0,
             "the input must be [batch,channels,height,width] and have pixels, not %s",
             shape_format(images).text);
    OP_CHECK(regions->rank == 2 && regions->dims[1] == columns, "rois must be [count,%d], not %s",
             columns, shape_format(regions).text);
    if (op_has_input(call, ROI_IMAGE_INDICES)) {
        const struct view *indices = &call->inputs[ROI_IMAGE_INDICES];

        OP_CHECK(dtype_in(indices->dtype, DTYPES_INDEX) && indices->shape.rank == 1 &&
                     indices->shape.dims[0] == regions->dims[0],
                 "batch_indices must be %" PRId64 " integers, not %s", regions->dims[0],
                 view_format(indices).text);
    }
    call->outputs[0].dtype = call->inputs[ROI_IMAGES].dtype;
    call->outputs[0].shape =
        (struct shape){4, {regions->dims[0], images->dims[1], roi->bins[0], roi->bins[1]}};
    return FRL_OK;
}

struct roi roi_read(const struct op_call *call, int64_t index)
{
    const struct roi_params *params = call->params;
    const struct view *regions = &call->inputs[ROI_REGIONS];
    int64_t corners = (index + 1) * regions->shape.dims[1] - 4;
    struct roi roi;

    if (op_has_input(call, ROI_IMAGE_INDICES))
        roi.image = element_get_int(call->inputs[ROI_IMAGE_INDICES].dtype,
                                    call->inputs[ROI_IMAGE_INDICES].data, index);
    else
        roi.image = element_get_int(regions->dtype, regions->data, corners - 1);
    for (int axis = 0; axis < 2; axis++) {
        roi.start[axis] = real_get(regions, corners + 1 - axis) * params->scale;
        roi.end[axis] = real_get(regions, corners + 3 - axis) * params->scale;
    }
    return roi;
}

frl_status roi_check_all(const struct op_call *call)
{
    int64_t images = call->inputs[ROI_IMAGES].shape.dims[0];

    for (int64_t i = 0; i < call->inputs[ROI_REGIONS].shape.dims[0]; i++) {
        struct roi roi = roi_read(call, i);

        OP_CHECK(roi.image >= 0 && roi.image < images,
                 "batch index %" PRId64 " is out of range for %" PRId64 " image(s)", roi.image,
                 images);
        OP_CHECK(fabs(roi.start[0]) + fabs(roi.start[1]) + fabs(roi.end[0]) + fabs(roi.end[1]) <
                     (double)MAX_ELEMENTS,
                 "region %" PRId64 " has a corner that is not finite, or too far away", i);
    }
    return FRL_OK;
}

/* One side of a bin has `count` samples, at origin + i * step. Beyond first .. end - 1, they only
 * repeat the zero of one that is off the image. */
struct bin_side {
    double origin, step;
    int64_t count, first, end;
};

static struct bin_side place_side(const struct op_call *call, const struct roi *roi, int axis,
                                  int64_t bin)
{
    const struct roi_params *params = call->params;
    double size = (double)call->inputs[ROI_IMAGES].shape.dims[axis + 2];
    double extent = roi->end[axis] - roi->start[axis];
    double length = (params->half_pixel ? extent : fmax(extent, 1)) / (double)params->bins[axis];
    struct bin_side side = {.count = params->samples ? params->samples
                                                     : max64((int64_t)ceilf((float)length), 0)};

    side.step = length / (double)max64(side.count, 1);
    side.origin =
        roi->start[axis] - (params->half_pixel ? 0.5 : 0) + (double)bin * length + side.step / 2;
    side.end = side.count;
    if (!params->samples && side.count > 1) {
        side.first = max64((int64_t)((-1 - side.origin) / side.step) - 1, 0);
        side.end = min64((int64_t)((size - side.origin) / side.step) + 2, side.count);
    }
    return side;
}

/* Within a pixel of the image, a sample takes the border's value. */
static struct sample_axis place_sample(const struct bin_side *side, int64_t index, int64_t size)
{
    double position = side->origin + (double)index * side->step;

    if (position >= -1 && position <= (double)size)
        position = fmin(fmax(position, 0), (double)(size - 1));
    return sample_linear(size, position);
}

int64_t roi_most_pixels(const struct op_call *call, int axis)
{
    const int64_t samples = ((const struct roi_params *)call->params)->samples;
    const int64_t size = call->inputs[ROI_IMAGES].shape.dims[axis + 2];

    return samples ? min64(2 * samples, size) : size;
}

int64_t roi_list_pixels(const struct op_call *call, const struct roi *roi, int axis, int64_t bin,
                        struct roi_pixel *out)
{
    const struct bin_side side = place_side(call, roi, axis, bin);
    const int64_t size = call->inputs[ROI_IMAGES].shape.dims[axis + 2];
    int64_t count = 0;

    /* In rising order, so that a pixel that is met again is one of the last two. */
    for (int64_t i = side.first; i < side.end; i++) {
        const struct sample_axis sample =
            place_sample(&side, side.step < 0 ? side.first + side.end - 1 - i : i, size);

        for (int tap = 0; tap < sample.count; tap++) {
            int64_t place = count;

            while (place > 0 && out[place - 1].index >= sample.indices[tap])
                place--;
            if (place == count)
                out[count++] = (struct roi_pixel){sample.indices[tap], 0};
            out[place].weight += sample.weights[tap] / (double)side.count;
        }
    }
    return count;
}

/* Takes one weighted pixel, of which `first` is in the first channel, into every channel's value.
 */
static void add_term(const struct op_call *call, int64_t first, double weight,
                     double *restrict values)
{
    const struct view images = call->inputs[ROI_IMAGES];
    const int64_t channels = images.shape.dims[1], plane = shape_span(&images.shape, 2, 4);

    if (((const struct roi_params *)call->params)->takes_maximum) {
        for (int64_t i = 0; i < channels; i++) {
            const double term = weight * real_get(&images, first + i * plane);

            values[i] = term > values[i] ? term : values[i];
        }
    } else {
        for (int64_t i = 0; i < channels; i++)
            values[i] += weight * real_get(&images, first + i * plane);
    }
}

/* The standard's maximum is over a sample's four weighted pixels, not over their sum. One that is
 * off the image counts as zero. */
static void add_sample(const struct op_call *call, const struct roi *roi,
                       const struct sample_axis *axes, double share, double *values)
{
    const struct shape *images = &call->inputs[ROI_IMAGES].shape;
    const bool takes_maximum = ((const struct roi_params *)call->params)->takes_maximum;

    for (int y = 0; y < axes[0].count; y++) {
        for (int x = 0; x < axes[1].count; x++)
            add_term(call,
                     roi->image * shape_span(images, 1, 4) + axes[0].indices[y] * axes[1].size +
                         axes[1].indices[x],
                     axes[0].weights[y] * axes[1].weights[x] * (takes_maximum ? 1 : share), values);
    }
    for (int64_t i = 0; takes_maximum && axes[0].count * axes[1].count < 4 && i < images->dims[1];
         i++)
        values[i] = values[i] > 0 ? values[i] : 0;
}

/* Gives the bin's value in each channel. */
typedef void (*bin_pooler)(const struct op_call *call, const struct roi *roi, int64_t row,
                           int64_t column, double *values);

static void align_bin(const struct op_call *call, const struct roi *roi, int64_t row,
                      int64_t column, double *values)
{
    const struct roi_params *params = call->params;
    const struct view *images = &call->inputs[ROI_IMAGES];
    int64_t channels = images->shape.dims[1];
    struct bin_side down = place_side(call, roi, 0, row);
    struct bin_side across = place_side(call, roi, 1, column);
    double share = 1 / fmax((double)down.count * (double)across.count, 1);
    bool sampled = down.first < down.end && across.first < across.end;

    for (int64_t channel = 0; channel < channels; channel++)
        values[channel] = params->takes_maximum && sampled ? -INFINITY : 0;
    for (int64_t y = down.first; y < down.end; y++) {
        for (int64_t x = across.first; x < across.end; x++) {
            struct sample_axis axes[] = {place_sample(&down, y, images->shape.dims[2]),
                                         place_sample(&across, x, images->shape.dims[3])};

            add_sample(call, roi, axes, share, values);
        }
    }
}

struct pixel_range {
    int64_t first, end;
};

/* In float32, as in the frameworks that trained these models: its rounding can move an edge. */
static struct pixel_range cover_bin(const struct op_call *call, const struct roi *roi, int axis,
                                    int64_t bin)
{
    const struct roi_params *params = call->params;
    int64_t size = call->inputs[ROI_IMAGES].shape.dims[axis + 2];
    int64_t start = (int64_t)roundf((float)roi->start[axis]);
    int64_t extent = max64((int64_t)roundf((float)roi->end[axis]) - start + 1, 1);
    float length = (float)extent / (float)params->bins[axis];

    return (struct pixel_range){
        clamp64(start + (int64_t)floorf((float)bin * length), 0, size),
        clamp64(start + (int64_t)ceilf((float)(bin + 1) * length), 0, size)};
}

static void max_pool_bin(const struct op_call *call, const struct roi *roi, int64_t row,
                         int64_t column, double *values)
{
    const struct view *images = &call->inputs[ROI_IMAGES];
    const int64_t *dims = images->shape.dims;
    struct pixel_range down = cover_bin(call, roi, 0, row);
    struct pixel_range across = cover_bin(call, roi, 1, column);

    for (int64_t channel = 0; channel < dims[1]; channel++) {
        double largest = down.first < down.end && across.first < across.end ? -INFINITY : 0;

        for (int64_t y = down.first; y < down.end; y++) {
            int64_t line = ((roi->image * dims[1] + channel) * dims[2] + y) * dims[3];

            for (int64_t x = across.first; x < across.end; x++) {
                const double pixel = real_get(images, line + x);

                largest = pixel > largest ? pixel : largest;
            }
        }
        values[channel] = largest;
    }
}

struct roi_job {
    const struct op_call *call;
    bin_pooler pool_bin;
    double *values; /* one for each channel, for each worker */
};

static void pool_roi(const void *context, int64_t index, int worker)
{
    const struct roi_job *job = context;
    const struct view *output = &job->call->outputs[0];
    const int64_t *dims = output->shape.dims;
    int64_t bins = dims[2] * dims[3];
    struct roi roi = roi_read(job->call, index);
    double *values = job->values + worker * dims[1];

    for (int64_t bin = 0; bin < bins; bin++) {
        job->pool_bin(job->call, &roi, bin / dims[3], bin % dims[3], values);
        for (int64_t channel = 0; channel < dims[1]; channel++)
            real_set(output, (index * dims[1] + channel) * bins + bin, values[channel]);
    }
}

static frl_status roi_run(const struct op_call *call)
{
    const int64_t *dims = call->outputs[0].shape.dims;
    FRL_BUFFER(double) *values = NULL;

    FRL_TRY(roi_check_all(call));
    FRL_TRY(MEMORY_NEW(values, dims[1] * pool_threads(call->pool)));
    struct roi_job job = {call, op_has_input(call, ROI_IMAGE_INDICES) ? align_bin : max_pool_bin,
                          values};

    pool_for(call->pool, dims[0], pool_roi, &job);
    return FRL_OK;
}

#define ROI_OP(op_name, opset, inputs, parser)                                               \
    {                                                                                        \
        .name = (op_name), .since = (opset), .min_inputs = (inputs), .max_inputs = (inputs), \
        .min_outputs = 1, .max_outputs = 1, .dtypes = DTYPES_FLOAT,                          \
        .same_type = INPUT_BIT(ROI_REGIONS), .flags = OP_WIDENS_HALF,                        \
        .params_size = sizeof(struct roi_params), .parse = (parser), .shape = roi_shape,     \
        .run = roi_run,                                                                      \
    }

const struct op op_roi_align = ROI_OP("RoiAlign", 10, 3, roi_align_parse);
const struct op op_max_roi_pool = ROI_OP("MaxRoiPool", 0, 2, max_roi_pool_parse);
