/* A dense tensor, in any layout, as lines along the axes that an operator works over.
 *
 * In memory order it is [outer][length][inner]. If `inner` is 1, the lines are rows that follow
 * each other. Else they are columns, and a kernel takes many of them side by side.
 */
#ifndef FRL_BACKEND_CPU_REDUCE_LINES_H
#define FRL_BACKEND_CPU_REDUCE_LINES_H

#include "backend/cpu/lowerings.h"

enum {
    MOST_LINES = 1024, /* in a block */
    /* A block of so many elements is still in L1 for a second pass. */
    CACHED_ELEMENTS = 4096
};

/* The sizes of the axes in memory order, merged into runs. Those at odd places are the chosen ones.
 * The count is odd, and at least 3; sizes past it are 1. */
struct axis_runs {
    int count;
    int64_t sizes[MAX_RANK + 2];
};

/* `chosen` has a bit for each axis. The layout must be dense. */
struct axis_runs axis_runs_of(const struct shape *shape, const struct layout *layout,
                              uint32_t chosen);

static inline uint32_t axes_from(int first, int rank)
{
    return (1U << rank) - (1U << first);
}

/* Asks for input 0 as it lies, or if that is not dense, in the nearest layout that is. */
frl_status cpu_use_dense(struct step_request *request);

/* What a kernel is given. Line i starts at element i * length if `step` is 1, and else at i. */
struct lines {
    int64_t count, length, step;
};

static inline int64_t line_start(struct lines lines, int64_t line)
{
    return lines.step == 1 ? line * lines.length : line;
}

/* The lines in blocks. The shape alone decides the pieces and the strips, so threads change no bit.
 */
struct line_grid {
    int64_t outer, length, inner;
    int64_t piece, pieces; /* of a line */
    int64_t width, strips; /* lines in a block, and blocks across `inner` */
    int64_t tasks;
};

enum line_cut {
    WHOLE_LINES,
    /* Each piece is short enough to be summed in float32. */
    LINES_IN_PIECES
};

struct line_grid line_grid_of(int64_t outer, int64_t length, int64_t inner, enum line_cut cut);

/* `work` is that of one element. */
void line_grid_share(struct line_grid *grid, int threads, double work);

/* Asks for input 0 so that the axes `chosen`, which are neighbours, are whole lines. */
frl_status cpu_use_lines(struct step_request *request, uint32_t chosen, double work,
                         struct line_grid *out);

/* The dense layout of a result that lacks the axes `chosen`, or has them with a size of 1, and
 * keeps the others in the order of input 0. */
struct layout cpu_reduced_layout(const struct step_request *request, uint32_t chosen);

struct line_block {
    struct lines lines;
    int64_t offset; /* of its first element */
    int64_t index;  /* of its first line, in [outer][pieces][inner] */
    int worker;
};

typedef void (*block_visitor)(const void *context, const struct line_block *block);

/* The blocks of a range of `outer`, on this thread. */
void line_grid_visit(const struct line_grid *grid, int64_t first, int64_t end, block_visitor visit,
                     const void *context);

void line_grid_run(const struct line_grid *grid, struct pool *pool, block_visitor visit,
                   const void *context);

/* The first member of the arguments of a step that is one visit, with the call as its context. */
struct line_step {
    struct line_grid grid;
    block_visitor visit;
};

frl_status cpu_run_lines(const struct step_call *call);

#endif
