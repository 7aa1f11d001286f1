/* What the two ways of convolving share: the direct one (conv.c) and Winograd's (winograd.c). */
#ifndef FRL_BACKEND_CPU_CONV_CONV_H
#define FRL_BACKEND_CPU_CONV_CONV_H

#include "backend/cpu/product/narrowing.h"
#include "backend/cpu/product/weighted.h"

struct conv_weights {
    const void *packed;                 /* as [group][panel][tap][channel][filter] */
    struct derived_weight *winograd[2]; /* for F(2, 3) and F(4, 3) */
    bool narrows;                       /* to bfloat16 */
};

/* Takes the node only if it is a plain 3 by 3 convolution, and Winograd's way is the cheaper. */
frl_status cpu_plan_winograd(struct step_request *request, const struct window *window);

#endif
