/* The product's block, for each of the wide types. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/product/wide.h"

#define ELEMENT double
#define TYPED(name) name##_float64
#if defined(FOR_AVX512)
#define MULTIPLY_ADD _mm512_fmadd_pd
#elif defined(FOR_AVX2)
#define MULTIPLY_ADD _mm256_fmadd_pd
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif
#include "backend/cpu/product/wide_tile.h"

#define ELEMENT uint32_t
#define TYPED(name) name##_int32
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "backend/cpu/product/wide_tile.h"

#define ELEMENT uint64_t
#define TYPED(name) name##_int64
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "backend/cpu/product/wide_tile.h"

const struct wide_kernels ISA_NAME(wide_kernels) = {{[WIDE_FLOAT64] = multiply_float64,
                                                     [WIDE_INT32] = multiply_int32,
                                                     [WIDE_INT64] = multiply_int64}};
