/* Sums, products and extremes of lines, in each common type. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/reduce/lanes.h"
#include "backend/cpu/reduce/totals.h"

#define NAMED(name) float32_##name
#define INPUT float
#define WORK float
#define ARITHMETIC float
#define IS_REAL 1
#include "backend/cpu/reduce/total_loops.h"

#define NAMED(name) wide_float32_##name
#define INPUT float
#define WORK double
#define ARITHMETIC double
#define IS_REAL 1
#include "backend/cpu/reduce/total_loops.h"

#define NAMED(name) float64_##name
#define INPUT double
#define WORK double
#define ARITHMETIC double
#define IS_REAL 1
#include "backend/cpu/reduce/total_loops.h"

#define NAMED(name) wide_int32_##name
#define INPUT int32_t
#define WORK int64_t
#define ARITHMETIC uint64_t
#define IS_REAL 0
#include "backend/cpu/reduce/total_loops.h"

#define NAMED(name) int64_##name
#define INPUT int64_t
#define WORK int64_t
#define ARITHMETIC uint64_t
#define IS_REAL 0
#include "backend/cpu/reduce/total_loops.h"

const struct total_kernels ISA_NAME(total_kernels) = {
    float32_totals, wide_float32_totals, float64_totals, wide_int32_totals, int64_totals};
