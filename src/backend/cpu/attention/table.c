/* The claims on attention. */
#include "backend/cpu/attention/plans.h"
#include "ops/fused/attention.h"

const struct lowering_row cpu_attention_rows[] = {
    {.op = "Attention",
     .plan = cpu_plan_attention,
     .may_be_empty = ATTENTION_PASTS,
     .storages = DTYPES_HALF,
     .follows_growth = true},
    {.op = "FusedAttention",
     .plan = cpu_plan_attention,
     .storages = DTYPES_HALF,
     .follows_growth = true},
    {0},
};
