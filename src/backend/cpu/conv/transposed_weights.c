/* Packing the weights of a transposed convolution. */
#include "backend/cpu/conv/transposed_weights.h"

#include "backend/cpu/product/gemm.h"

/* Bounds a chunk, and so the shares that its product keeps. */
enum {
    MOST_COLUMNS = 512
};

struct chunking chunking_of(const struct cpu_kernels *kernels, const struct weight_form *form,
                            const struct shape *weights)
{
    struct chunking c = {weights_grouping(weights, form->details[FORM_GROUPS], true)};

    for (int i = 0, axis = weights->rank - VOLUME_AXES; i < VOLUME_AXES; i++, axis++)
        c.kernel[i] = axis >= 2 ? weights->dims[axis] : 1;
    c.filters = c.grouping.filters;
    for (int64_t size = LINE_FLOATS; c.grouping.filters * c.kernel[ACROSS] > MOST_COLUMNS &&
                                     size * c.kernel[ACROSS] <= MOST_COLUMNS;
         size += LINE_FLOATS)
        c.filters = c.grouping.filters % size == 0 ? size : c.filters;
    c.floats = packed_floats(kernels, c.kernel[DEEP] * c.kernel[DOWN] * c.grouping.depth,
                             c.kernel[ACROSS] * c.filters);
    return c;
}

static int64_t packed_size(const struct cpu_kernels *kernels, const struct weight_form *form,
                           const struct shape *weights)
{
    const struct chunking c = chunking_of(kernels, form, weights);

    return c.grouping.groups * (c.grouping.filters / c.filters) * c.floats;
}

int64_t taps_before(const struct chunking *c, const int64_t *periods, int64_t z, int64_t y)
{
    int64_t before[2];

    for (int i = DEEP; i <= DOWN; i++) {
        const int64_t first = (i == DEEP ? z : y) % periods[i];

        before[i] = first * (c->kernel[i] / periods[i]) + min64(first, c->kernel[i] % periods[i]);
    }
    return before[DEEP] * c->kernel[DOWN] + (z / periods[DEEP] + 1) * before[DOWN];
}

/* As [tap][channel][tap across][filter], from the last taps back. Returns the matrix's depth. */
static int64_t gather_matrix(const struct chunking *c, const int64_t *periods, const float *chunk,
                             int64_t last_z, int64_t last_y, float *matrix)
{
    const struct grouping *g = &c->grouping;
    const int64_t width = c->kernel[ACROSS];
    int64_t depth = 0;

    for (int64_t z = last_z; z >= 0; z -= periods[DEEP]) {
        for (int64_t y = last_y; y >= 0; y -= periods[DOWN]) {
            for (int64_t i = 0; i < g->depth; i++, depth++) {
                const float *taps = chunk + i * g->depth_stride + (z * c->kernel[DOWN] + y) * width;

                for (int64_t x = 0; x < width; x++) {
                    for (int64_t filter = 0; filter < c->filters; filter++)
                        *matrix++ = taps[filter * g->filter_stride + x];
                }
            }
        }
    }
    return depth;
}

static void pack_phases(const struct cpu_kernels *kernels, const struct weight_form *form,
                        const struct view *weights, float *packed, float *workspace)
{
    const struct chunking c = chunking_of(kernels, form, &weights->shape);
    const struct grouping *g = &c.grouping;
    const int64_t *periods = form->details + FORM_PERIODS, columns = c.kernel[ACROSS] * c.filters;

    for (int64_t f = 0; f < g->groups * g->filters; f += c.filters, packed += c.floats) {
        const float *chunk = (const float *)weights->data + f / g->filters * g->group_stride +
                             f % g->filters * g->filter_stride;

        for (int64_t z = max64(c.kernel[DEEP] - periods[DEEP], 0); z < c.kernel[DEEP]; z++) {
            for (int64_t y = max64(c.kernel[DOWN] - periods[DOWN], 0); y < c.kernel[DOWN]; y++) {
                const int64_t depth = gather_matrix(&c, periods, chunk, z, y, workspace);

                gemm_pack(kernels,
                          &(struct matrix){.data = workspace,
                                           .depth = depth,
                                           .columns = columns,
                                           .depth_stride = columns,
                                           .column_stride = 1},
                          packed + packed_floats(kernels, taps_before(&c, periods, z, y) * g->depth,
                                                 columns));
            }
        }
    }
}

const struct packer transposed_packer = {packed_size, pack_phases, .has_workspace = true};

static frl_status pack_constant(const struct backend *backend, const struct weight_form *form,
                                const struct view *weights, struct tensor **out)
{
    return packer_make(&transposed_packer, backend, form, weights, out);
}

/* A list that does not fit the weights is refused by the shape rule, later. */
static int64_t figure_of(struct int_list list, int axis)
{
    const int64_t index = (int64_t)list.count - VOLUME_AXES + axis;

    return index >= 0 ? list.items[index] : 1;
}

struct weight_form transposed_form(const struct node *node)
{
    const struct conv_params *conv = node->params;
    struct weight_form form = {pack_constant, {conv->groups}};

    for (int i = DEEP; i <= DOWN; i++) {
        const int64_t stride = figure_of(conv->window.strides, i);

        form.details[FORM_PERIODS + i] =
            stride / greatest_divisor(stride, figure_of(conv->window.dilations, i));
    }
    return form;
}
