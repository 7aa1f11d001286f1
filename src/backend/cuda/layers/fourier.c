/* DFT and STFT on the GPU: a launch for each of a few factors of the length. */
#include "ops/signal/fourier.h"
#include "backend/cuda/kernels/layers/fourier.h"
#include "backend/cuda/layers/layers.h"
#include "ops/signal/fft.h"

enum {
    STFT_WINDOW = 2,
    /* A pass costs its radix for each element, and a launch. */
    USUAL_RADIX = 32,
    /* A length with a larger prime factor is quicker on the CPU, as a convolution. */
    LARGEST_RADIX = 1 << 15,
    MOST_PASSES = 40
};

struct fourier_step {
    struct fourier_arguments arguments;
    int64_t radixes[MOST_PASSES];
    int pass_count;
    bool has_window;
};

static frl_status run_fourier(const struct step_call *call)
{
    const struct fourier_step *step = call->args;
    struct fourier_arguments arguments = step->arguments;
    const int64_t count = arguments.lines * arguments.length;

    arguments.input = call->inputs[0];
    arguments.window = step->has_window ? call->inputs[STFT_WINDOW] : NULL;
    arguments.output = call->outputs[0];
    for (int pass = 0; pass < step->pass_count; pass++) {
        bool last = pass + 1 == step->pass_count;

        arguments.source = arguments.target;
        arguments.target = last ? NULL : (struct gpu_phasor *)call->scratch + pass % 2 * count;
        arguments.radix = step->radixes[pass];
        FRL_TRY(step_launch(call, KERNEL_fourier_pass,
                            last ? arguments.lines * arguments.bins : count, &arguments));
        arguments.done *= arguments.radix;
    }
    return FRL_OK;
}

/* The largest factor up to the usual radix, or else the least; or 0 if that is too large. */
static int64_t next_radix(int64_t length)
{
    for (int64_t radix = min64(length, USUAL_RADIX); radix > 1; radix--) {
        if (length % radix == 0)
            return radix;
    }
    for (int64_t radix = USUAL_RADIX + 1; radix <= LARGEST_RADIX; radix++) {
        if (length % radix == 0)
            return radix;
    }
    return length == 1;
}

static frl_status upload_roots(struct step_request *request, struct fourier_arguments *arguments)
{
    FRL_BUFFER(struct phasor) *roots = NULL;
    FRL_AUTO(tensor) *table = NULL;

    FRL_TRY(MEMORY_NEW(roots, arguments->length));
    for (int64_t i = 0; i < arguments->length; i++)
        roots[i] = unit_root(i, arguments->length);
    FRL_TRY(upload_as(request->backend,
                      &(struct view){FRL_FLOAT64, {2, {arguments->length, 2}}, roots}, FRL_FLOAT64,
                      &table));
    arguments->roots = table->view.data;
    request->keep = &FRL_MOVE(table)->object;
    return FRL_OK;
}

frl_status gpu_plan_fourier(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct fourier_params *params = call->params;
    struct fourier_step step = {0};
    struct fourier_lines lines;

    FRL_TRY((node_is(request->node, "STFT") ? stft_resolve : dft_resolve)(call, &lines));
    if (!is_float_call(request))
        return FRL_OK;
    for (int64_t rest = lines.length; rest > 1 || step.pass_count == 0;) {
        int64_t radix = next_radix(rest);

        if (radix == 0)
            return FRL_OK;
        step.radixes[step.pass_count++] = radix;
        rest /= radix;
    }
    step.has_window = lines.window != NULL;
    FRL_TRY(use_dense(request, 0));
    if (step.has_window)
        FRL_TRY(use_dense(request, STFT_WINDOW));
    step.arguments = (struct fourier_arguments){
        .input_dtype = request->inputs[0].stored,
        .window_dtype = step.has_window ? request->inputs[STFT_WINDOW].stored : FRL_UNDEFINED,
        .output_dtype = call->outputs[0].dtype,
        .lines = shape_span(&lines.output, 0, lines.output.rank - 1) / lines.bins,
        .samples = lines.samples,
        .inner = lines.inner,
        .frames = lines.frames,
        .frame_step = lines.frame_step,
        .bins = lines.bins,
        .length = lines.length,
        .input_parts = (int)lines.parts,
        .output_parts = (int)lines.output.dims[lines.output.rank - 1],
        .inverse = params->inverse,
        .mirrored = params->inverse && params->onesided,
        .done = 1,
    };
    FRL_TRY(upload_roots(request, &step.arguments));
    scratch_part(request, min64(step.pass_count - 1, 2) * step.arguments.lines * lines.length * 2,
                 FRL_FLOAT64);
    return step_accept(request, "fourier", run_fourier, &step, sizeof step);
}
