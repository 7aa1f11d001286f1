/* The kernels between floats and the bytes of quantized tensors. They give the same bits on every
 * instruction set. */
#ifndef FRL_BACKEND_CPU_INTEGER_CODES_H
#define FRL_BACKEND_CPU_INTEGER_CODES_H

#include "backend/cpu/lowerings.h"

/* Bytes that stand for (code - zero) * scale. */
struct byte_codes {
    float scale;
    int32_t zero;
    bool is_signed;
};

/* The same with a scale and a zero point for each element. */
struct code_lists {
    const float *scales;
    const uint8_t *zeros; /* or NULL */
    bool is_signed;
};

struct float_range {
    float low, high;
};

/* A row of bytes, or with `repeats` one byte. */
struct code_stream {
    const uint8_t *data;
    bool repeats;
};

/* output = round(clamp(left + right)) + zero, or the same of their product. */
struct code_combination {
    struct byte_codes left, right;
    bool multiplies;
    float low, high;
    int32_t zero;
};

struct code_kernels {
    /* As QuantizeLinear and DequantizeLinear. */
    void (*quantize)(struct byte_codes codes, const float *input, uint8_t *output, int64_t count);
    void (*dequantize)(struct byte_codes codes, const uint8_t *input, float *output, int64_t count);
    void (*quantize_each)(struct code_lists lists, const float *input, uint8_t *output,
                          int64_t count);
    void (*dequantize_each)(struct code_lists lists, const uint8_t *input, float *output,
                            int64_t count);
    /* It holds 0, and passes over NaN. */
    struct float_range (*range)(const float *input, int64_t count);
    void (*combine)(const struct code_combination *combination, struct code_stream left,
                    struct code_stream right, uint8_t *output, int64_t count);
    /* `table` has an entry for each byte. */
    void (*look_up)(const uint8_t *table, const uint8_t *input, uint8_t *output, int64_t count);
    /* Between signed and unsigned codes. It may be in place. */
    void (*flip_signs)(const uint8_t *input, uint8_t *output, int64_t count);
};

ISA_TABLES(code_kernels)

#endif
