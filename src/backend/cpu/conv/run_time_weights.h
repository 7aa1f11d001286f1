/* Grouped weights that one packer serves at load if they are constant, and else in each run. */
#ifndef FRL_BACKEND_CPU_CONV_RUN_TIME_WEIGHTS_H
#define FRL_BACKEND_CPU_CONV_RUN_TIME_WEIGHTS_H

#include "backend/cpu/conv/phases.h"
#include "backend/cpu/product/weighted.h"

/* The weights as [group][filter][channel][tap]. Taps are adjacent. */
struct grouping {
    int64_t groups, filters, depth, taps;
    int64_t group_stride, filter_stride, depth_stride;
};

static inline bool weights_have_groups(const struct shape *weights, int64_t groups)
{
    return weights->rank > 2 && weights->rank <= 2 + VOLUME_AXES && weights->dims[0] % groups == 0;
}

static inline struct grouping weights_grouping(const struct shape *weights, int64_t groups,
                                               bool is_transposed)
{
    const int64_t outer = weights->dims[0] / groups, inner = weights->dims[1],
                  taps = shape_span(weights, 2, weights->rank), group = outer * inner * taps;

    return is_transposed ? (struct grouping){groups, inner, outer, taps, group, taps, inner * taps}
                         : (struct grouping){groups, outer, inner, taps, group, inner * taps, taps};
}

struct packer {
    int64_t (*floats)(const struct cpu_kernels *kernels, const struct weight_form *form,
                      const struct shape *weights);
    void (*pack)(const struct cpu_kernels *kernels, const struct weight_form *form,
                 const struct view *weights, float *packed, float *workspace);
    bool has_workspace; /* as large as the weights */
};

static inline frl_status packer_make(const struct packer *packer, const struct backend *backend,
                                     const struct weight_form *form, const struct view *weights,
                                     struct tensor **out)
{
    FRL_BUFFER(float) *workspace = NULL;
    const struct shape shape = {1, {packer->floats(kernels_of(backend), form, &weights->shape)}};

    if (packer->has_workspace)
        FRL_TRY(MEMORY_NEW(workspace, shape_count(&weights->shape)));
    FRL_TRY(tensor_create(FRL_FLOAT32, &shape, out));
    packer->pack(kernels_of(backend), form, weights, (*out)->view.data, workspace);
    return FRL_OK;
}

struct step_weights {
    const float *packed; /* NULL: into the start of the scratch, with the workspace behind */
    int64_t packed_floats, scratch_floats;
    const struct packer *packer;
    const struct cpu_kernels *kernels;
    struct weight_form form;
    struct shape shape;
};

/* The request's state is the packed constant, or NULL. It sets the scratch bytes. */
static inline frl_status step_weights_plan(struct step_request *request,
                                           const struct packer *packer,
                                           const struct weight_form *form, struct step_weights *out)
{
    *out = (struct step_weights){request->state,
                                 0,
                                 0,
                                 packer,
                                 kernels_of(request->backend),
                                 *form,
                                 request->call->inputs[FUSED_WEIGHTS].shape};
    if (out->packed)
        return FRL_OK;
    out->packed_floats = packer->floats(out->kernels, form, &out->shape);
    out->scratch_floats = round_up(
        out->packed_floats + (packer->has_workspace ? shape_count(&out->shape) : 0), LINE_FLOATS);
    request->scratch_bytes = (size_t)out->scratch_floats * sizeof(float);
    return step_use_row_major(request, FUSED_WEIGHTS);
}

static inline void step_weights_prepare(const struct step_weights *weights,
                                        const struct step_call *call)
{
    if (!weights->packed)
        weights->packer->pack(
            weights->kernels, &weights->form,
            &(struct view){FRL_FLOAT32, weights->shape, call->inputs[FUSED_WEIGHTS]}, call->scratch,
            (float *)call->scratch + weights->packed_floats);
}

static inline const float *step_weights_of(const struct step_weights *weights,
                                           const struct step_call *call)
{
    return weights->packed ? weights->packed : call->scratch;
}

#endif
