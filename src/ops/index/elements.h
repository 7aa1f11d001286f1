/* Reading indices, and moving elements of any type by their size. */
#ifndef FRL_OPS_INDEX_ELEMENTS_H
#define FRL_OPS_INDEX_ELEMENTS_H

#include <string.h>

#include "ops/arguments.h"

enum {
    /* Moving less than this is not worth waking a thread for. */
    INDEX_TASK_BYTES = 32 << 10
};

/* Into how many tasks to cut the moving of so many bytes. */
static inline int64_t index_task_count(const struct pool *pool, int64_t bytes)
{
    const int64_t tasks_per_thread = 4, threads = pool_threads(pool);

    return threads > 1 ? clamp64(bytes / INDEX_TASK_BYTES, 1, threads * tasks_per_thread) : 1;
}

/* Entry `position` of int32 or int64 indices. */
static inline int64_t index_read(const struct view *indices, int64_t position)
{
    return indices->dtype == FRL_INT64 ? ((const int64_t *)indices->data)[position]
                                       : ((const int32_t *)indices->data)[position];
}

/* For an index, or an axis, that is known to be in -size .. size - 1. */
static inline int64_t index_wrap(int64_t index, int64_t size)
{
    return index < 0 ? index + size : index;
}

static inline frl_status index_check(int64_t index, int64_t size)
{
    OP_CHECK(index >= -size && index < size,
             "index %" PRId64 " is out of range for a dimension of %" PRId64, index, size);
    return FRL_OK;
}

frl_status index_check_all(const struct view *indices, int64_t size);

/* That the input named `what` is a list of `count` int32 or int64 values. */
frl_status index_check_list(const struct view *list, int64_t count, const char *what);

/* `axis` counts in the grown shape, from the end if it is negative. */
frl_status index_insert_axis(struct shape *shape, int64_t axis, int64_t dim);

/* memcpy, without the call where `bytes` is the size of a common element. */
static inline void index_move(void *destination, const void *source, int64_t bytes)
{
    if (bytes == 4)
        memcpy(destination, source, 4);
    else if (bytes == 8)
        memcpy(destination, source, 8);
    else if (bytes == 2)
        memcpy(destination, source, 2);
    else
        memcpy(destination, source, (size_t)bytes);
}

static inline int64_t index_element_size(const struct view *view)
{
    return (int64_t)frl_dtype_size(view->dtype);
}

/* Writes `count` copies of an element. NULL stands for all zero bits, which is an empty string too.
 */
void index_fill(void *destination, int64_t count, const void *element, int64_t size);

/* Makes output 0 a copy of input 0, unless the two are one. */
void index_start_update(const struct op_call *call);

/* Repeats the first `period` bytes until there are `total`. */
void index_repeat(void *bytes, int64_t period, int64_t total);

/* For `evaluate` functions: the one output of a shape rule and kernel, as a new tensor. `call`
 * gives the params, the inputs and the pool. */
frl_status index_evaluate(const struct op *op, struct op_call call, struct tensor **out);

/* Gather, as a new tensor. */
frl_status index_take(const struct view *data, int axis, const struct view *indices,
                      struct pool *pool, struct tensor **out);

#endif
