/* AIPP as nodes in front of the graph. They hold no size but a crop's, so they serve every preset.
 */
#include "compat/acl/compiler/compiler.h"

static const int channels_of[] = {
    [PICTURE_YUV420SP] = 3, [PICTURE_RGB888] = 3, [PICTURE_XRGB8888] = 4, [PICTURE_YUV400] = 1};

/* What the graph takes along an axis of the picture, less the padding; -1 if that varies. */
static int64_t inner_size(const struct aipp *aipp, const struct acl_port *port,
                          bool is_channels_last, int axis)
{
    const int64_t size = port->dims[2 - is_channels_last + axis];

    return size < 0 || aipp->pads == 0
               ? size
               : max64(size - (int64_t)(aipp->pad_before[axis] + aipp->pad_after[axis]), 0);
}

static const char *per_channel(struct draft *draft, const double *values, int64_t channels)
{
    float numbers[PICTURE_CHANNELS];

    for (int64_t i = 0; i < channels; i++)
        numbers[i] = (float)values[i];
    return draft_constant(draft, (struct view){FRL_FLOAT32, {3, {channels, 1, 1}}, numbers});
}

/* To planes. Each chroma pair serves two by two pixels. */
static void write_unpacking(const struct aipp *aipp, struct draft *draft)
{
    draft_add(draft, "x = Transpose $0 perm=[0,3,1,2]; x = Cast x to=%d", FRL_FLOAT32);
    if (aipp->format != PICTURE_YUV420SP)
        return;
    draft_add(
        draft,
        "x = Reshape x [0,3,-1,0]; luma = Slice x [0] [2] [1]; luma = Reshape luma [0,1,-1,0]");
    draft_add(draft, "u = Slice x [2,0] [3,%d] [1,3] [1,2]; v = Slice x [2,1] [3,%d] [1,3] [1,2]",
              INT32_MAX, INT32_MAX);
    draft_leave_out(draft, "region");
    draft_add(draft, "chroma = Concat u v axis=1; chroma = Resize chroma region %s mode='nearest'",
              draft_constant(draft, (struct view){FRL_FLOAT32, {1, {4}}, (float[]){1, 1, 2, 2}}));
    draft_add(draft, "x = Concat luma chroma axis=1");
}

/* The swaps, the choice of channels and the colour matrix are one 1 by 1 convolution. Its sums are
 * exact, as they are multiples of 1/256 below 65,536. */
static void write_colours(const struct aipp *aipp, int64_t channels, struct draft *draft)
{
    const int given = channels_of[aipp->format],
              first = aipp->format == PICTURE_XRGB8888 && aipp->swaps_alpha != 0;
    const int swapped = aipp->format == PICTURE_YUV420SP ? 1 : 0;
    float weights[PICTURE_CHANNELS * PICTURE_CHANNELS] = {0}, bias[PICTURE_CHANNELS] = {0};

    for (int row = 0; row < channels; row++) {
        const bool converts = aipp->converts != 0 && row < 3;

        for (int column = 0; column < given; column++) {
            const bool swaps =
                aipp->swaps_red_blue != 0 && given > 1 && (column == swapped || column == 2);
            const int source = ((swaps ? swapped + 2 - column : column) + first) % given;
            const double weight = !converts    ? row == column
                                  : column < 3 ? aipp->matrix[row][column] / 256
                                               : 0;

            weights[row * given + source] = (float)weight;
            bias[row] -= converts && column < 3 ? (float)(weight * aipp->input_bias[column]) : 0;
        }
        bias[row] += converts ? (float)aipp->output_bias[row] : 0;
    }
    draft_add(
        draft, "x = Conv x %s %s",
        draft_constant(draft, (struct view){FRL_FLOAT32, {4, {channels, given, 1, 1}}, weights}),
        draft_constant(draft, (struct view){FRL_FLOAT32, {1, {channels}}, bias}));
    if (aipp->converts != 0)
        draft_add(draft, "x = Floor x; x = Clip x %s~x %s~x", draft_number(draft, 0),
                  draft_number(draft, UINT8_MAX));
}

frl_status aipp_write(const struct aipp *aipp, const struct acl_port *port, bool is_channels_last,
                      struct draft *draft)
{
    FRL_CHECK(port->rank == 4, FRL_BAD_MODEL, "it must have 4 axes, not %zu", port->rank);
    const int64_t channels = port->dims[is_channels_last ? 3 : 1];
    int64_t starts[2], ends[2], pads[4];
    double centre[PICTURE_CHANNELS];

    FRL_CHECK(channels >= 1 && channels <= channels_of[aipp->format], FRL_BAD_MODEL,
              "it has %" PRId64
              " channels, and the picture has %d. --input_format says where they are",
              channels, channels_of[aipp->format]);
    for (int axis = 0; axis < 2; axis++) {
        const int64_t size = inner_size(aipp, port, is_channels_last, axis),
                      crop = aipp->crop_size[axis] != 0 ? (int64_t)aipp->crop_size[axis] : size;

        FRL_CHECK(aipp->crops == 0 || (size > 0 && crop == size), FRL_BAD_MODEL,
                  "the crop's %s is %" PRId64 ", and the model takes %" PRId64,
                  axis ? "width" : "height", crop, size);
        starts[axis] = (int64_t)aipp->crop_start[axis];
        ends[axis] = starts[axis] + size;
        pads[axis] = (int64_t)aipp->pad_before[axis];
        pads[2 + axis] = (int64_t)aipp->pad_after[axis];
    }
    for (int i = 0; i < PICTURE_CHANNELS; i++)
        centre[i] = aipp->mean[i] + aipp->least[i];
    write_unpacking(aipp, draft);
    if (aipp->crops != 0)
        draft_add(draft, "x = Slice x %s %s [2,3]", draft_list(draft, starts, 2),
                  draft_list(draft, ends, 2));
    write_colours(aipp, channels, draft);
    draft_add(draft, "x = Sub x %s; x = Mul x %s", per_channel(draft, centre, channels),
              per_channel(draft, aipp->factor, channels));
    if (aipp->pads != 0)
        draft_add(draft, "x = Pad x %s %s~x [2,3]", draft_list(draft, pads, 4),
                  draft_number(draft, aipp->pad_value));
    if (is_channels_last)
        draft_add(draft, "x = Transpose x perm=[0,2,3,1]");
    return FRL_OK;
}

frl_status aipp_change_port(const struct aipp *aipp, bool is_channels_last, struct region *region,
                            struct acl_port *port)
{
    int64_t dims[] = {port->dims[0], 0, 0, channels_of[aipp->format]};

    for (int axis = 0; axis < 2; axis++) {
        const int64_t inner = inner_size(aipp, port, is_channels_last, axis),
                      source = aipp->source[axis] != 0 ? (int64_t)aipp->source[axis] : inner;
        const char *side = axis ? "width" : "height";

        FRL_CHECK(
            aipp->crops == 0 ? source == inner : (int64_t)aipp->crop_start[axis] + inner <= source,
            FRL_BAD_MODEL, "the picture's %s is %" PRId64 ", and the model takes %" PRId64 "%s",
            side, source, inner, aipp->crops == 0 ? " with no crop" : " from the crop's start");
        FRL_CHECK(aipp->format != PICTURE_YUV420SP || source < 0 || source % 2 == 0, FRL_BAD_MODEL,
                  "a YUV420SP picture's %s must be even, not %" PRId64, side, source);
        dims[1 + axis] = source;
    }
    FRL_TRY(acl_port_set_dims(region, port, dims, COUNT_OF(dims)));
    port->picture_dims = port->dims;
    port->dtype = FRL_UINT8;
    if (aipp->format == PICTURE_YUV420SP) {
        dims[1] += dims[1] / 2;
        dims[3] = 1;
    }
    return acl_port_set_dims(region, port, dims, COUNT_OF(dims));
}
