/* What the ways of convolving share: the direct one (conv.c), and Winograd's over squares
 * (winograd/square.c) and along one axis (winograd/line.c). */
#ifndef FRL_BACKEND_CPU_CONV_CONV_H
#define FRL_BACKEND_CPU_CONV_CONV_H

#include "backend/cpu/conv/window_rows.h"
#include "backend/cpu/product/narrowing.h"
#include "backend/cpu/product/weighted.h"

/* The forms that only some shapes want. */
enum {
    DERIVED_BALANCE,
    DERIVED_SQUARES,                     /* for F(2, 3), and then for F(4, 3) */
    DERIVED_LINES = DERIVED_SQUARES + 2, /* for each axis; then their balances */
    DERIVED_COUNT = DERIVED_LINES + 2 * MOST_AXES
};

struct conv_weights {
    const void *packed; /* as [group][panel][tap][channel][filter] */
    struct derived_weight *derived[DERIVED_COUNT];
    bool narrows; /* to bfloat16 */
};

/* Costs are in the time of one multiply-add. None may depend on the thread count, or the result's
 * bits would. This is that of `rows` rows times `depth` by `filters` weights. Measured: a weight
 * from memory takes as long as 10 to 16 multiply-adds, by their width, and overlaps them. */
static inline double product_cost(const struct backend *backend, int64_t rows, int64_t depth,
                                  int64_t filters)
{
    const double per_weight = kernels_of(backend)->lanes > 8 ? 16 : 10;

    return (double)packed_floats(kernels_of(backend), depth, filters) *
           ((double)rows + per_weight * per_weight / ((double)rows + per_weight));
}

/* Derived weights stay for the program's life, so they must not crowd out what runs need. */
static inline bool can_derive(const struct derived_weight *place, int64_t floats)
{
    return place->tensor || budget_is_ample((size_t)floats * sizeof(float));
}

/* Each of Winograd's ways has a cost, which is infinite for a convolution that it does not suit;
 * and a plan function, which declines if memory is short. Neither is asked about groups. */
double winograd_cost(const struct step_request *request, const struct window *window);
frl_status cpu_plan_winograd(struct step_request *request, const struct window *window);
double winograd_line_cost(const struct step_request *request, const struct window *window);
frl_status cpu_plan_winograd_line(struct step_request *request, const struct window *window);

/* It declines unless a group has few weights. */
frl_status cpu_plan_shallow_conv(struct step_request *request, const struct window *window);

#endif
