/* Ranking elements of 32 and of 64 bits. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/reduce/keys.h"
#include "backend/cpu/reduce/lanes.h"

#define NAMED(name) narrow_##name
#define KEY int32_t
#include "backend/cpu/reduce/key_loops.h"

#define NAMED(name) wide_##name
#define KEY int64_t
#include "backend/cpu/reduce/key_loops.h"

const struct key_kernels ISA_NAME(key_kernels) = {{narrow_find_best, narrow_sift, narrow_find_few},
                                                  {wide_find_best, wide_sift, wide_find_few}};
