/* What the CPU back end's files share. Each lowers one kind of layer. */
#ifndef FRL_BACKEND_CPU_LOWERINGS_H
#define FRL_BACKEND_CPU_LOWERINGS_H

#include "backend/backend.h"
#include "backend/cpu/narrow_kernels.h"
#include "ops/fused/fused.h"

enum isa {
    ISA_PORTABLE,
    ISA_AVX2,
    ISA_AVX512,
    ISA_NEON
};

struct cpu_backend {
    struct backend backend;
    enum isa isa;
    const struct cpu_kernels *kernels;
    const struct integer_kernels *integer;
    const struct bfloat16_kernels *bfloat16; /* NULL where float32 is faster */
    bool has_free_adders; /* they work beside the multipliers, as on AMD's Zen 3 and later */
};

static inline const struct cpu_backend *cpu_of(const struct backend *backend)
{
    return (const struct cpu_backend *)backend;
}

static inline const struct cpu_kernels *kernels_of(const struct backend *backend)
{
    return cpu_of(backend)->kernels;
}

/* Declares the tables `const struct name` that a file *.isa.c defines as ISA_NAME(name), once for
 * each instruction set, and name_of(backend), which chooses among them. */
#if defined(__x86_64__)
#define ISA_CHOICES(name) [ISA_AVX2] = &name##_avx2, [ISA_AVX512] = &name##_avx512
#elif defined(__aarch64__)
#define ISA_CHOICES(name) [ISA_NEON] = &name##_neon
#else
#define ISA_CHOICES(name)
#endif
#define ISA_TABLES(name)                                                                  \
    extern const struct name name##_portable, name##_avx2, name##_avx512, name##_neon;    \
    static inline const struct name *name##_of(const struct backend *backend)             \
    {                                                                                     \
        static const struct name *const tables[] = {&name##_portable, ISA_CHOICES(name)}; \
                                                                                          \
        return tables[cpu_of(backend)->isa];                                              \
    }

static inline bool is_float32_call(const struct step_request *request)
{
    return request->call->inputs[0].dtype == FRL_FLOAT32;
}

/* Into how many tasks to cut `units` independent pieces, which together take `work` operations. */
int64_t cpu_task_count(int threads, int64_t units, double work);

/* The rows of its input that a window reads, padding and all. */
static inline struct row_range window_needs(const struct window_axis *down, struct row_range rows)
{
    return (struct row_range){rows.first * down->stride - down->pad_before,
                              (rows.end - 1) * down->stride - down->pad_before +
                                  (down->kernel - 1) * down->dilation + 1};
}

/* Asks for an input whose last axis is contiguous, which need not be row-major as a whole. */
frl_status cpu_use_rows(struct step_request *request, size_t index);

/* Asks for a float32 input whose channels follow each other, and whose pixels lie `*pitch` elements
 * apart. So some of a channels-last tensor's channels are read where they are. */
frl_status cpu_use_pixels(struct step_request *request, size_t index, int64_t *pitch);

/* Whether the input is channels-last now, and that is not also row-major. */
static inline bool cpu_is_channels_last(const struct step_request *request, size_t index)
{
    const struct shape *shape = &request->call->inputs[index].shape;

    return shape->rank > 2 && shape->dims[1] > 1 && request->inputs[index].layout.strides[1] == 1 &&
           shape_span(shape, 2, shape->rank) > 1;
}

/* Each family has its table in its folder. */
extern const struct lowering_row cpu_attention_rows[], cpu_classical_rows[], cpu_conv_rows[],
    cpu_elementwise_rows[], cpu_integer_rows[], cpu_movement_rows[], cpu_product_rows[],
    cpu_recurrent_rows[], cpu_reduce_rows[];

frl_status cpu_plan_copy(struct step_request *request);
frl_status cpu_plan_byte_pooling(struct step_request *request, const struct window *window);

#endif
