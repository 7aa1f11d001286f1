/* Weights for samples and for spectra: the cosine windows, and MelWeightMatrix. */
#include <math.h>
#include <string.h>

#include "ops/arguments.h"
#include "ops/real.h"

/* A window is constant - first * cos(angle) + second * cos(2 * angle). */
struct cosine_terms {
    double constant, first, second;
};

struct weights_params {
    frl_dtype dtype;
    bool periodic;
    struct cosine_terms terms;
};

static frl_status weights_parse(const struct node *node, struct region *region, void *params)
{
    struct weights_params *weights = params;

    weights->dtype = FRL_FLOAT32;
    FRL_TRY(attribute_dtype(node, "output_datatype", &weights->dtype));
    return argument_check_dtype(&(struct view){weights->dtype}, DTYPES_NUMBER, "an output");
}

static frl_status window_parse(const struct node *node, struct region *region, void *params)
{
    struct weights_params *window = params;

    window->terms = *(const struct cosine_terms *)node->op->variant;
    window->periodic = true;
    FRL_TRY(attribute_bool(node, "periodic", &window->periodic));
    return weights_parse(node, region, params);
}

static frl_status hamming_parse(const struct node *node, struct region *region, void *params)
{
    struct weights_params *window = params;

    FRL_TRY(window_parse(node, region, params));
    float alpha = (float)window->terms.constant;
    float beta = (float)window->terms.first;

    FRL_TRY(attribute_float(node, "alpha", &alpha));
    FRL_TRY(attribute_float(node, "beta", &beta));
    window->terms = (struct cosine_terms){alpha, beta, 0};
    return FRL_OK;
}

static frl_status window_shape(const struct op_call *call)
{
    const struct weights_params *window = call->params;

    call->outputs[0] = (struct view){window->dtype, {.rank = 1}, NULL};
    return argument_int(&call->inputs[0], "the size", &call->outputs[0].shape.dims[0]);
}

static frl_status window_run(const struct op_call *call)
{
    const struct weights_params *window = call->params;
    const struct cosine_terms *terms = &window->terms;
    int64_t size = call->outputs[0].shape.dims[0];
    int64_t period = window->periodic ? size : size - 1;

    for (int64_t i = 0; i < size; i++) {
        /* A symmetric window of one sample is its own peak. */
        double angle = period ? 2 * M_PI * (double)i / (double)period : M_PI;

        real_set(call->outputs, i,
                 terms->constant + terms->second * cos(2 * angle) - terms->first * cos(angle));
    }
    return FRL_OK;
}

#define WINDOW(title, opset, parser, first_version, ...)                                        \
    {                                                                                           \
        .name = (title), .since = (opset), .min_inputs = 1, .max_inputs = 1, .min_outputs = 1,  \
        .max_outputs = 1, .dtypes = DTYPES_INDEX, .value_inputs = INPUT_BIT(0),                 \
        .params_size = sizeof(struct weights_params), .parse = (parser), .shape = window_shape, \
        .run = window_run, .version_of = (first_version),                                       \
        .variant = &(const struct cosine_terms){__VA_ARGS__},                                   \
    }

const struct op op_hann_window = WINDOW("HannWindow", 17, window_parse, NULL, 0.5, 0.5);
const struct op op_hamming_window =
    WINDOW("HammingWindow", 17, window_parse, NULL, 25.0 / 46, 21.0 / 46);
const struct op op_hamming_window_29 =
    WINDOW("HammingWindow", 29, hamming_parse, &op_hamming_window, 0.54, 0.46);
const struct op op_blackman_window =
    WINDOW("BlackmanWindow", 17, window_parse, NULL, 0.42, 0.5, 0.08);

/* Band i is a triangle over the corners i, i + 1 and i + 2, which are evenly spaced in mels. */
struct mel_scale {
    int64_t bands, bins, dft_length, sample_rate;
    double lowest, step; /* in mels */
};

static double mel_of(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

static double corner_bin(const struct mel_scale *scale, int64_t corner)
{
    double hertz = 700 * (pow(10, (scale->lowest + (double)corner * scale->step) / 2595) - 1);

    return floor((double)(scale->dft_length + 1) * hertz / (double)scale->sample_rate);
}

static frl_status mel_resolve(const struct op_call *call, struct mel_scale *out)
{
    double lower = 0;
    double upper = 0;

    *out = (struct mel_scale){0};
    FRL_TRY(argument_int(&call->inputs[0], "num_mel_bins", &out->bands));
    FRL_TRY(argument_int(&call->inputs[1], "dft_length", &out->dft_length));
    FRL_TRY(argument_int(&call->inputs[2], "sample_rate", &out->sample_rate));
    FRL_TRY(argument_real(&call->inputs[3], "lower_edge_hertz", &lower));
    FRL_TRY(argument_real(&call->inputs[4], "upper_edge_hertz", &upper));
    OP_CHECK(out->bands >= 0 && out->bands <= MAX_ELEMENTS,
             "num_mel_bins, %" PRId64 ", is out of range", out->bands);
    OP_CHECK(out->dft_length > 0 && out->dft_length <= MAX_ELEMENTS,
             "dft_length, %" PRId64 ", is out of range", out->dft_length);
    OP_CHECK(out->sample_rate > 0, "sample_rate, %" PRId64 ", is not positive", out->sample_rate);
    out->bins = out->dft_length / 2 + 1;
    out->lowest = mel_of(lower);
    /* The standard divides by the number of corners, so the last one is short of the upper edge. */
    out->step = (mel_of(upper) - out->lowest) / (double)(out->bands + 2);
    OP_CHECK(lower >= 0 && lower <= upper && corner_bin(out, out->bands + 1) < (double)out->bins,
             "%g to %g Hz is not a range within half of the sample rate, %" PRId64, lower, upper,
             out->sample_rate);
    return FRL_OK;
}

static frl_status mel_shape(const struct op_call *call)
{
    const struct weights_params *weights = call->params;
    struct mel_scale scale;

    FRL_TRY(mel_resolve(call, &scale));
    call->outputs[0] = (struct view){weights->dtype, {2, {scale.bins, scale.bands}}, NULL};
    return FRL_OK;
}

static frl_status mel_run(const struct op_call *call)
{
    const struct view *output = &call->outputs[0];
    struct mel_scale scale;

    FRL_TRY(mel_resolve(call, &scale));
    memset(output->data, 0, view_bytes(output));
    for (int64_t band = 0; band < scale.bands; band++) {
        /* Clamped, as `pow` does not promise to be monotonic. */
        int64_t right = min64((int64_t)corner_bin(&scale, band + 2), scale.bins - 1);
        int64_t peak = min64((int64_t)corner_bin(&scale, band + 1), right);
        int64_t left = (int64_t)corner_bin(&scale, band);

        for (int64_t bin = left + 1; bin < peak; bin++)
            real_set(output, bin * scale.bands + band,
                     (double)(bin - left) / (double)(peak - left));
        real_set(output, peak * scale.bands + band, 1);
        for (int64_t bin = peak + 1; bin < right; bin++)
            real_set(output, bin * scale.bands + band,
                     (double)(right - bin) / (double)(right - peak));
    }
    return FRL_OK;
}

const struct op op_mel_weight_matrix = {
    .name = "MelWeightMatrix",
    .since = 17,
    .min_inputs = 5,
    .max_inputs = 5,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_INDEX,
    .value_inputs = INPUT_BIT(5) - 1,
    .params_size = sizeof(struct weights_params),
    .parse = weights_parse,
    .shape = mel_shape,
    .run = mel_run,
};
