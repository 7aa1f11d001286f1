/* The weights of an integer layer, as its kernels read them. */
#ifndef FRL_BACKEND_CPU_INTEGER_WEIGHTS_H
#define FRL_BACKEND_CPU_INTEGER_WEIGHTS_H

#include "backend/cpu/integer/runs.h"

/* The details of their form. */
enum {
    FORM_GROUPS,
    FORM_TAPS,       /* as the plan will count them; 0 makes one of a whole column, as it lies */
    FORM_BY_COLUMNS, /* they are matrices [..., depth, columns]; else [columns, channels, taps...]
                      */
    FORM_CENTER      /* their usual zero point */
};

/* It stands at the start of the packed memory, and points into that. Each column has had its center
 * taken off: the form's, or the nearest that leaves signed bytes. So most weights are small, and
 * most layers need no sums of their inputs. A tap's channels are padded with zeros to whole words.
 */
struct integer_weights {
    const struct integer_kernels *kernels;
    int64_t groups, columns, taps, words; /* columns of one group; words of one column */
    int64_t lanes, panel_columns;
    const float *panels;
    const int32_t *centers;
    const uint32_t *column_sums;
    /* If the kernels need runs. */
    int64_t run;
    const struct tap_runs *counts;
    const uint16_t *order;
    struct spill_lists spills;
};

frl_status integer_weights_pack(const struct backend *backend, const struct weight_form *form,
                                const struct view *weight, struct tensor **out);

/* The same for a [depth, columns] matrix that is known only at run time. */
struct late_weights {
    const struct cpu_backend *cpu;
    int64_t depth, columns;
    struct walk gather;
    bool is_signed;
    size_t bytes; /* of the memory that it is packed in */
};

struct late_weights late_weights_plan(const struct backend *backend, const struct view *matrix,
                                      const struct layout *layout);
const struct integer_weights *late_weights_pack(const struct late_weights *plan, const void *matrix,
                                                int center, char *memory);

#endif
