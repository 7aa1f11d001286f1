/* Packing a matrix. */
#include "backend/cpu/product/dense_weights.h"

#include <string.h>

#include "backend/cpu/movement/convert.h"
#include "backend/cpu/product/narrowing.h"
#include "base/threads/load_pool.h"

/* Panels follow their type, at this distance. */
enum {
    PANELS_OFFSET = MEMORY_ALIGNMENT
};

struct packing {
    const struct backend *backend;
    const struct view *source;
    frl_dtype stored;
    int64_t width;
    uint16_t *panels;
};

static void pack_half_panel(const void *context, int64_t index, int worker)
{
    const int64_t rows_ahead = 8;
    const struct packing *packing = context;
    const struct view *source = packing->source;
    const int64_t depth = source->shape.dims[0], columns = source->shape.dims[1],
                  first = index * packing->width;
    const int64_t count = min64(packing->width, columns - first), size = stored_size(source->dtype);
    const int64_t width = packed_floats(kernels_of(packing->backend), 1, count);
    uint16_t *panel = packing->panels + first * depth;

    for (int64_t i = 0; i < depth; i++, panel += width) {
        const void *row = (const char *)source->data + (i * columns + first) * size;

        for (int64_t at = 0; i + rows_ahead < depth && at < count * size; at += MEMORY_ALIGNMENT)
            __builtin_prefetch((const char *)row + rows_ahead * columns * size + at);
        if (source->dtype == FRL_FLOAT32)
            convert_kernels_of(packing->backend)->narrow(packing->stored, row, panel, count);
        else
            memcpy(panel, row, (size_t)count * sizeof *panel);
        memset(panel + count, 0, (size_t)(width - count) * sizeof *panel);
    }
}

static frl_status create_panels(const struct backend *backend, const struct shape *shape,
                                frl_dtype stored, struct tensor **out, void **panels)
{
    const int64_t count = packed_floats(kernels_of(backend), shape->dims[0], shape->dims[1]);

    FRL_TRY(tensor_create_lasting(
        FRL_UINT8, &(struct shape){1, {PANELS_OFFSET + count * stored_size(stored)}}, out));
    *(frl_dtype *)(*out)->view.data = stored == FRL_FLOAT32 ? FRL_UNDEFINED : stored;
    *panels = (char *)(*out)->view.data + PANELS_OFFSET;
    return FRL_OK;
}

/* Weights that stay in cache would only lose by being widened in each run. */
static frl_status pack_panels(const struct backend *backend, const struct constant *constant,
                              struct tensor **out)
{
    FRL_AUTO(tensor) *plain = NULL;
    const struct shape *shape = &constant->view.shape;
    const int64_t depth = shape->dims[0], columns = shape->dims[1];
    const bool is_large = depth * columns * (int64_t)sizeof(float) > CACHED_PANEL_BYTES;
    void *panels = NULL;

    FRL_TRY(is_large ? constant_read(constant, &plain) : constant_read_computed(constant, &plain));
    struct packing packing = {backend, &plain->view, plain->view.dtype,
                              tile_for(kernels_of(backend), columns).columns};

    if (is_large && packing.stored == FRL_FLOAT32)
        packing.stored = exact_storage(backend, plain->view.data, depth * columns);
    FRL_TRY(create_panels(backend, shape, packing.stored, out, &panels));
    packing.panels = panels;
    if (packing.stored == FRL_FLOAT32)
        gemm_pack(kernels_of(backend),
                  &(struct matrix){.data = plain->view.data,
                                   .depth = depth,
                                   .columns = columns,
                                   .depth_stride = columns,
                                   .column_stride = 1},
                  panels);
    else
        pool_for(load_pool(view_bytes(&plain->view)), ceil_div(columns, packing.width),
                 pack_half_panel, &packing);
    return FRL_OK;
}

static frl_status pack_pairs(const struct backend *backend, const struct weight_form *form,
                             const struct view *weight, struct tensor **out)
{
    FRL_BUFFER(float) *columns = NULL;
    const int64_t depth = weight->shape.dims[0], count = weight->shape.dims[1];
    struct walk walk = walk_of_copy(&weight->shape, &(struct layout){.strides = {1, depth}}, NULL);
    void *panels = NULL;

    FRL_TRY(MEMORY_NEW(columns, depth * count));
    walk_copy(&walk, sizeof(float), columns, weight->data, NULL);
    FRL_TRY(narrow_weights(backend, &columns, depth * count));
    FRL_TRY(
        create_panels(backend, &(struct shape){2, {depth / 2, count}}, FRL_FLOAT32, out, &panels));
    gemm_pack(kernels_of(backend),
              &(struct matrix){.data = columns,
                               .depth = depth / 2,
                               .columns = count,
                               .depth_stride = 1,
                               .column_stride = depth / 2},
              panels);
    return FRL_OK;
}

frl_status dense_weights_of(struct lowering *lowering, const struct constant *matrix, bool narrows,
                            struct dense_weights *out)
{
    const bool has_codes = !narrows && is_coded(matrix);
    const struct weight_form form =
        narrows
            ? (struct weight_form){.pack = pack_pairs}
            : (struct weight_form){.pack_constant = has_codes ? coded_weights_pack : pack_panels};
    const void *packed = NULL;

    FRL_TRY(lowering->pack(lowering, matrix, &form, &packed));
    *out = has_codes ? (struct dense_weights){.codes = packed}
                     : (struct dense_weights){.panels = (const char *)packed + PANELS_OFFSET,
                                              .stored = *(const frl_dtype *)packed};
    return FRL_OK;
}
