/* The kernel of mix.h. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/conv/winograd/mix.h"

VECTOR_INLINE void mix_vector(const struct mix *mix, const struct epilogue *epilogue, int count,
                              int64_t x, int64_t lanes)
{
    const vec start =
        epilogue && epilogue->bias ? vec_load_up_to(epilogue->bias + x, lanes) : vec_set(0);
    vec inputs[MOST_MIXED];

    UNROLLED
    for (int j = 0; j < count; j++)
        inputs[j] = vec_load_up_to(mix->inputs[j] + x, lanes);
    for (int64_t i = 0, at = x; i < mix->output_count; i++, at += mix->output_stride) {
        const float *factors = mix->matrix->factors[i];
        vec sums[] = {start, inputs[0] * factors[0]};

        UNROLLED
        for (int j = 1; j < count; j++)
            sums[~j & 1] = vec_fma(inputs[j], vec_set(factors[j]), sums[~j & 1]);
        vec sum = sums[0] + sums[1];

        if (epilogue && epilogue->residual)
            sum += vec_load_up_to(epilogue->residual + at, lanes);
        vec_store_up_to(mix->output + at, lanes,
                        epilogue ? vec_clamp(sum, epilogue->low, epilogue->high) : sum);
    }
}

VECTOR_INLINE void mix_runs(const struct mix *mix, int count)
{
    const struct epilogue epilogue = mix->epilogue ? *mix->epilogue : (struct epilogue){0};
    int64_t x = 0;

    for (; mix->epilogue && x + LANES <= mix->length; x += LANES)
        mix_vector(mix, &epilogue, count, x, LANES);
    for (; x + LANES <= mix->length; x += LANES)
        mix_vector(mix, NULL, count, x, LANES);
    if (x < mix->length)
        mix_vector(mix, mix->epilogue, count, x, mix->length - x);
}

static void mix(const struct mix *arguments)
{
    /* A copy, which the stores to the output cannot alias. */
    const struct mix copy = *arguments;

    if (copy.input_count == FEWEST_MIXED)
        mix_runs(&copy, FEWEST_MIXED);
    else if (copy.input_count == MOST_MIXED)
        mix_runs(&copy, MOST_MIXED);
    else
        mix_runs(&copy, FEWEST_MIXED + 1);
}

const struct mix_kernels ISA_NAME(mix_kernels) = {mix};
