/* The planner's working state, shared by its jobs: walking the nodes (planner.c), the
 * segment's inputs and outputs (boundary.c), getting values
 * into the form that a kernel wants (forms.c), grouping steps that run in bands
 * (grouping.c), serving many lengths (growth.c), and laying out memory (arena.c). */
#ifndef FRL_PLAN_PLANNER_H
#define FRL_PLAN_PLANNER_H

#include "plan/plan.h"

/* Memory that one step writes, or that the plan is given. */
struct planned_buffer {
    size_t base;
    uintptr_t offset;
    size_t bytes;
    bool on_device;
    bool needed; /* by a step that an output depends on */
    bool steady; /* the caller's, but at one address from run to run */
    size_t last_step;
    /* Optional: a buffer whose place this one could take, if step `made_in` is the last to use it.
     */
    struct planned_buffer *updates;
    size_t made_in;
    struct form *copy_of; /* if it is a row-major copy of that */
    /* Of an input that has room, until a step takes that: all of it, and where the step notes its
     * new length. */
    const struct form *roomy;
    int room_axis;
    int64_t *room;
};

/* A value as it lies in one buffer. Views share their buffer. */
struct form {
    /* The value's own type and shape. It has data if it is known now: then that is this form. */
    struct view view;
    struct operand operand;
    struct planned_buffer *buffer;
    struct form *next; /* another form of the same value */
    bool grows;        /* its shape, or its known elements, vary within the plan */
};

/* A step whose operands have no addresses yet. */
struct draft {
    struct step step;
    struct form **forms; /* one for each address; NULL where there is none */
    struct step_bands bands;
    bool grows;
    bool (*can_follow)(const void *args, const void *later_args);
    double work; /* its operations, and its operands' elements at their worth in those */
};

struct value_entry {
    size_t key; /* the id plus 1; or 0 */
    struct form *form;
};

struct planner {
    const struct program *program;
    const struct partition *partition;
    struct plan *plan;
    int threads; /* that its steps are cut for */
    struct region *scratch;
    struct value_entry *values; /* an open table, by id */
    size_t value_mask;
    LIST(struct draft *) drafts;
    const struct node *node; /* the one being planned */
    /* That node reads what grows. Then it may be computed now, or get the portable kernel, only if
     * these say so. */
    bool node_grows, may_compute, may_be_portable;
};

/* Where the list of a value's forms starts. The table has room for all of the segment's. */
static inline struct form **forms_entry(const struct planner *planner, const struct value *value)
{
    /* Ids come in runs, which a step of 1 would have to cross. */
    const size_t step = (size_t)(value->id * UINT64_C(0x9E3779B97F4A7C15) >> 32) | 1;
    size_t place = value->id & planner->value_mask;

    while (planner->values[place].key && planner->values[place].key != value->id + 1)
        place = (place + step) & planner->value_mask;
    planner->values[place].key = value->id + 1;
    return &planner->values[place].form;
}

frl_status plan_node(struct planner *planner, const struct node *node);

/* Its parts, for growth.c. The first applies the node's shape rule, to views in `region`. The
 * second leaves a body alone, and tells whether a claim took the whole. The third gives the nodes
 * that an If runs. */
frl_status planner_infer(struct planner *planner, const struct node *node, struct region *region,
                         struct op_call *out);
frl_status plan_as_one(struct planner *planner, const struct node *node, bool *is_planned);
frl_status planner_choose_branch(struct planner *planner, const struct node *node,
                                 const struct node **first, const struct node **end);

/* Plans a segment on two sides, for two keys, and leaves the result on the first. */
frl_status plan_growth(struct planner *sides, const struct plan_key *keys);

static inline bool buffer_in_arena(const struct planned_buffer *buffer)
{
    return buffer->base == BASE_HOST_ARENA || buffer->base == BASE_DEVICE_ARENA;
}

/* A form in a new buffer of the arena. A NULL operand is row-major, in the value's own type. */
frl_status form_create(struct planner *planner, const struct view *view,
                       const struct operand *operand, bool on_device, struct form **out);

/* A row-major form at a fixed address. On the host, the value counts as known. */
frl_status form_at(struct planner *planner, const struct view *view, bool on_device,
                   struct form **out);

/* One step: a copy within one side, or a transfer of a dense form to the other. */
frl_status form_copy(struct planner *planner, struct form *source, bool on_device,
                     const struct operand *wanted, struct form **out);

/* The value's first form. */
frl_status form_of_value(struct planner *planner, const struct value *value, struct form **out);

/* The same value on the given side, and as `wanted` if that is not NULL. It adds the steps that it
 * takes, unless an earlier call did. */
frl_status form_arrange(struct planner *planner, struct form *form, bool on_device,
                        const struct operand *wanted, struct form **out);

/* Gives the segment's inputs their first forms, and its outputs their last. */
frl_status planner_bind_inputs(struct planner *planner, const struct plan_key *key);
frl_status planner_bind_outputs(struct planner *planner, const struct plan_key *key);

/* Adds the step that an accepted request describes. `forms` has the inputs and then the outputs,
 * and room for the scratch memory behind them. */
frl_status planner_add_step(struct planner *planner, const struct step_request *request,
                            struct form **forms);

/* Gives the first draft of each group its `group`, and shrinks the buffers within it. The drafts
 * must all be live, and the buffers must know their last steps. */
frl_status planner_group_bands(struct planner *planner);

/* Removes the drafts that no output depends on, and notes the last step of each buffer. */
void planner_prune(struct planner *planner);

/* Prunes, gives buffers their offsets, and writes the plan's steps.
 */
frl_status planner_finish(struct planner *planner);

#endif
