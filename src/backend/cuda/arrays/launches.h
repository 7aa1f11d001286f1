/* A step as a list of launches, which planning works out whole. A run only fills in addresses. */
#ifndef FRL_BACKEND_CUDA_ARRAYS_LAUNCHES_H
#define FRL_BACKEND_CUDA_ARRAYS_LAUNCHES_H

#include "backend/cuda/lowerings.h"

/* The types that kernels compute with. */
#define GPU_REALS                                                                           \
    ((DTYPES_NUMBER & ~DTYPE_BIT(FRL_UINT64)) | DTYPE_BIT(FRL_BOOL) | DTYPE_BIT(FRL_INT4) | \
     DTYPE_BIT(FRL_UINT4))

struct address {
    enum {
        ADDRESS_ABSOLUTE,
        ADDRESS_INPUT,
        ADDRESS_OUTPUT,
        ADDRESS_SCRATCH
    } base;
    size_t index;
    int64_t offset; /* in bytes */
};

/* Memory of a step, seen under some shape. All zeros is an operand that is left out. */
struct array {
    frl_dtype stored;
    struct shape shape;
    struct layout layout; /* its offset tells only the alignment */
    struct address address;
};

/* Asks for an optional input: as it lies, or row-major and aligned. */
frl_status array_of_input(struct step_request *request, size_t index, struct array *out);
frl_status array_of_dense_input(struct step_request *request, size_t index, struct array *out);

/* Row-major, aligned, and stored as `stored`. */
frl_status array_of_input_as(struct step_request *request, size_t index, frl_dtype stored,
                             struct array *out);

/* In the form that the request has for it by now. */
struct array array_of_output(const struct step_request *request, size_t index);

/* Gives output 0 the stored type of `model`, and its order of axes; the ranks are equal. */
struct array array_of_output_like(struct step_request *request, const struct array *model);

/* New and row-major. */
struct array array_of_scratch(struct step_request *request, frl_dtype stored, struct shape shape);

/* Row-major and aligned, in memory that outlasts the plan. */
static inline struct array array_at(const void *data, frl_dtype stored, struct shape shape)
{
    return (struct array){stored, shape, layout_row_major(&shape), {.offset = (intptr_t)data}};
}

struct array array_advanced(struct array array, int64_t elements);

/* With `axis` as two, of which the first has `outer` positions. The rank must be below MAX_RANK. */
struct array array_split(struct array array, int axis, int64_t outer);

/* With axes of size 1 added at the end, up to `rank`. */
struct array array_extended(struct array array, int rank);

/* Over `shape`, to which the arrays broadcast, in the order of the first one's memory. */
struct walk walk_of_arrays(const struct shape *shape, const struct array *arrays, int count);

/* Whether the operand has a step of 1, and each of its rows starts at a multiple of `width`. */
bool walk_is_aligned(const struct walk *walk, int operand, int64_t offset, int width);

/* A bit for each of the walk's arrays whose packs of `width` move in one access. */
unsigned whole_packs(const struct walk *walk, const struct array *arrays, int width);

/* With the last axis in packs of `width`, the last of which may be short. */
struct gpu_nest nest_of(const struct walk *walk, int width);

/* The most bytes that one access can move, of rows that have `bytes` and are aligned to that. */
static inline int widest_unit(int64_t bytes)
{
    return (int)min64(bytes & -bytes, GPU_WIDEST_ACCESS);
}

struct launch {
    enum gpu_kernel kernel;
    int64_t threads;
    const void *arguments; /* they begin with a struct gpu_operands, which is filled in */
    size_t argument_bytes;
    const struct array *operands;
    int operand_count;
    frl_status (*describe)(const int64_t *figures); /* if it can raise a fault */
};

/* Copies all that `launch` points to. */
frl_status add_launch(struct step_request *request, struct launch launch);

frl_status accept_launches(struct step_request *request, const char *name);

#endif
