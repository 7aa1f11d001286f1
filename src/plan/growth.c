/* One plan for many lengths. The segment is planned twice, node by node in step: for the inputs as
 * they are, and with each size that grows 1 larger. A node that sees no difference gets any kernel.
 * One that does gets a guard, and a kernel that follows the growth. FRL_UNSUPPORTED, with no
 * message, means that the segment does not suit this, and is to be planned for its exact shapes. */
#include <string.h>

#include "plan/planner.h"

#define SUITS_IF(condition)         \
    do {                            \
        if (!(condition))           \
            return FRL_UNSUPPORTED; \
    } while (0)

#define ON_BOTH_SIDES(statement)                \
    for (int side = 0; side < 2; side++) {      \
        struct planner *planner = &sides[side]; \
        statement;                              \
    }

/* At a length of 1, strides mean nothing and sizes broadcast. */
static const int64_t least_length = 2;

/* A plan reaches twice its first length, within these bounds. */
static const int64_t least_reach = 256, most_reach = 8192;
static const int64_t most_spare_bytes = 1 << 28; /* of a buffer, for that */

static struct form *form_of(const struct planner *planner, const struct value *value)
{
    return value ? *forms_entry(planner, value) : NULL;
}

static bool reads_growth(const struct planner *planner, const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        if (form_of(planner, node->inputs[i]) && form_of(planner, node->inputs[i])->grows)
            return true;
    }
    return false;
}

/* With one axis that grows, strides and sizes in bytes grow evenly too. */
static frl_status note_shapes(struct planner *sides, const struct shape *first,
                              const struct shape *later)
{
    int64_t *least = &sides->plan->cached.least_growth;
    int growing = 0;

    SUITS_IF(first->rank == later->rank);
    for (int axis = 0; axis < first->rank; axis++) {
        const int64_t step = later->dims[axis] - first->dims[axis];

        if (step == 0)
            continue;
        SUITS_IF(step > 0 && first->dims[axis] >= least_length && ++growing == 1);
        *least = max64(*least, -((first->dims[axis] - least_length) / step));
    }
    return FRL_OK;
}

static frl_status run_known(const struct step_call *call)
{
    const struct view *first = call->args, *later = call->later_args;

    for (int64_t i = 0; i < shape_count(&first->shape); i++)
        element_set_int(first->dtype, call->outputs[0], i,
                        (int64_t)((uint64_t)element_get_int(first->dtype, first->data, i) *
                                      (uint64_t)(1 - call->growth) +
                                  (uint64_t)element_get_int(first->dtype, later->data, i) *
                                      (uint64_t)call->growth));
    return FRL_OK;
}

/* A known value that varies stays known, and a step writes it for those that read it in a run. */
static frl_status write_in_each_run(struct planner *planner, struct form **form)
{
    struct view view = (*form)->view;
    struct step_request request = {.backend = planner->program->device->cpu,
                                   .call = &(struct op_call){.outputs = &view, .output_count = 1},
                                   .region = &planner->plan->region,
                                   .grows = true};
    struct form **forms = NULL;

    FRL_TRY(REGION_NEW(planner->scratch, forms, 2));
    FRL_TRY(form_create(planner, &view, NULL, false, form));
    (*form)->view.data = view.data;
    forms[0] = *form;
    FRL_TRY(step_accept(&request, "length", run_known, &view, sizeof view));
    return planner_add_step(planner, &request, forms);
}

/* Settles whether a value grows. A view that moves, or has strides that grow within a fixed shape,
 * is copied, so that its readers need not know. */
static frl_status compare_value(struct planner *sides, const struct value *value)
{
    struct form **first = forms_entry(&sides[0], value), **later = forms_entry(&sides[1], value);
    const struct view *view = &(*first)->view;
    const struct layout *layout = &(*first)->operand.layout,
                        *later_layout = &(*later)->operand.layout;
    bool grows = !shape_equal(&view->shape, &(*later)->view.shape);

    FRL_TRY(note_shapes(sides, &view->shape, &(*later)->view.shape));
    SUITS_IF(!view->data == !(*later)->view.data && view->dtype != FRL_STRING);
    if (!grows && view->data && memcmp(view->data, (*later)->view.data, view_bytes(view)) != 0) {
        grows = true;
        SUITS_IF(shape_count(&view->shape) <= MOST_GUARDED_ELEMENTS);
        if ((*first)->buffer->base == BASE_ABSOLUTE)
            ON_BOTH_SIDES(FRL_TRY(write_in_each_run(planner, forms_entry(planner, value))))
    } else if (layout->offset != later_layout->offset ||
               (!grows && !layout_equal(&view->shape, layout, later_layout))) {
        SUITS_IF(!(*first)->buffer->on_device);
        for (int side = 0; side < 2; side++) {
            struct form **form = side ? later : first;

            (*form)->grows = true;
            FRL_TRY(form_copy(
                &sides[side], *form, false,
                &(struct operand){(*form)->operand.stored, layout_row_major(&(*form)->view.shape)},
                form));
            /* No kernel is to read the view in its place. */
            (*form)->buffer->copy_of = NULL;
        }
    }
    (*first)->grows = (*later)->grows = grows;
    return FRL_OK;
}

static frl_status add_guard(struct planner *sides, const struct node *node,
                            const struct op_call *calls)
{
    struct plan *plan = sides->plan;
    const size_t count = node->input_count + op_output_slots(node);
    struct guard guard = {node, {calls[0].inputs, calls[1].inputs}};

    SUITS_IF(count <= MOST_GUARDED_OPERANDS);
    guard.computes = form_of(sides, node->outputs[0])->view.data &&
                     !(node->op->flags & OP_RESHAPES) && sides->may_compute;
    for (size_t i = 0; i < node->output_count; i++)
        ON_BOTH_SIDES(calls[side].outputs[i].data =
                          guard.computes ? form_of(planner, node->outputs[i])->view.data : NULL)
    if (node->op->restride)
        ON_BOTH_SIDES(guard.layouts[side] = form_of(planner, node->inputs[0])->operand.layout)
    for (size_t i = 0; i < plan->guards.count; i++) {
        if (guards_equal(&plan->guards.items[i], &guard))
            return FRL_OK;
    }
    for (int side = 0; side < 2; side++) {
        struct view *views = NULL;

        FRL_TRY(REGION_NEW(&plan->region, views, count));
        guard.views[side] = memcpy(views, calls[side].inputs, count * sizeof *views);
    }
    guard_finish(&guard);
    return LIST_PUSH(&plan->region, plan->guards, guard);
}

static bool may_compute(const struct op_call *calls)
{
    for (size_t i = 0; i < calls->output_count; i++) {
        const struct view *output = &calls->outputs[i];

        if (!shape_equal(&output->shape, &calls[1].outputs[i].shape) ||
            shape_count(&output->shape) > MOST_GUARDED_ELEMENTS ||
            !dtype_in(output->dtype, DTYPES_INTEGER | DTYPE_BIT(FRL_BOOL)))
            return false;
    }
    return true;
}

/* Masks and positions may go to the portable kernels, which would be slow on a cache. */
static bool is_light(const struct node *node, const struct op_call *calls)
{
    const int64_t most_floats = 64;

    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        const struct view *view = &calls->inputs[i];

        if (dtype_in(view->dtype, DTYPES_FLOAT) &&
            !(i < node->input_count && op_mask_has(node->op->shape_inputs, i)) &&
            shape_count(&calls[1].inputs[i].shape) - shape_count(&view->shape) > most_floats)
            return false;
    }
    return !node->op->flops;
}

/* Afterwards `*is_planned` is false for a node whose body is to be planned in its place. */
static frl_status plan_varying(struct planner *sides, const struct node *node, bool *is_planned)
{
    REGION_SCOPE(passing);
    struct op_call calls[2];
    bool follows = false, planned[2] = {false, false};

    for (const struct claim *claim = sides->program->claims[node->id]; claim; claim = claim->next) {
        SUITS_IF(!claim->kernel.packed_inputs);
        follows |= claim->kernel.follows_growth;
    }
    if (node->body.first && !follows)
        return FRL_OK;
    ON_BOTH_SIDES(FRL_TRY(planner_infer(planner, node, &passing, &calls[side])))
    /* Attention follows its keys, and not its queries. An accelerator's would be lost to the CPU.
     */
    SUITS_IF(!node->op->flops || (shape_equal(&calls[0].outputs->shape, &calls[1].outputs->shape) &&
                                  !sides->program->device->accelerator));
    for (int side = 0; side < 2; side++) {
        sides[side].node_grows = true;
        sides[side].may_compute = may_compute(calls);
        sides[side].may_be_portable = is_light(node, calls);
        FRL_TRY(plan_as_one(&sides[side], node, &planned[side]));
        sides[side].node_grows = false;
    }
    SUITS_IF(planned[0] == planned[1]);
    *is_planned = planned[0];
    if (!*is_planned)
        return FRL_OK;
    FRL_TRY(add_guard(sides, node, calls));
    for (size_t i = 0; i < node->output_count; i++)
        FRL_TRY(compare_value(sides, node->outputs[i]));
    return FRL_OK;
}

static frl_status plan_in_step(struct planner *sides, const struct node *first,
                               const struct node *end)
{
    for (const struct node *node = first; node != end; node = node->next) {
        const struct node *body = node->body.first, *body_end = NULL;
        bool is_planned = false;

        if (!reads_growth(sides, node)) {
            ON_BOTH_SIDES(FRL_TRY(plan_node(planner, node)))
            continue;
        }
        if (node_has_branches(node)) {
            SUITS_IF(!form_of(sides, node->inputs[0]) || !form_of(sides, node->inputs[0])->grows);
            FRL_TRY(planner_choose_branch(sides, node, &body, &body_end));
        } else {
            FRL_TRY(plan_varying(sides, node, &is_planned));
        }
        if (!is_planned)
            FRL_TRY(plan_in_step(sides, body, body_end));
    }
    return FRL_OK;
}

static bool same_place(const struct form *a, const struct form *b)
{
    return shape_equal(&a->view.shape, &b->view.shape) &&
           a->operand.layout.offset == b->operand.layout.offset &&
           layout_equal(&a->view.shape, &a->operand.layout, &b->operand.layout);
}

/* Gives the first side's step the other's arguments, and its buffers their largest sizes. */
static frl_status join_drafts(struct plan *plan, struct draft *first, const struct draft *later)
{
    const int64_t most_growth = plan->cached.most_growth;
    struct step *kept = NULL;

    SUITS_IF(first->step.run == later->step.run &&
             first->step.address_count == later->step.address_count &&
             first->grows == later->grows);
    if (first->grows) {
        SUITS_IF(!first->can_follow || first->can_follow(first->step.args, later->step.args));
        FRL_TRY(REGION_NEW(&plan->region, kept, 1));
        first->step.later = memcpy(kept, &later->step, sizeof *kept);
    }
    for (size_t i = 0; i < first->step.address_count; i++) {
        struct form *a = first->forms[i], *b = later->forms[i];

        SUITS_IF(!a == !b);
        if (!a)
            continue;
        SUITS_IF(a->buffer->base == b->buffer->base && a->operand.stored == b->operand.stored &&
                 (first->grows || same_place(a, b)));
        if (!buffer_in_arena(a->buffer) || a->buffer->bytes >= b->buffer->bytes)
            continue;
        SUITS_IF(b->buffer->bytes - a->buffer->bytes <= (size_t)(most_spare_bytes / most_growth));
        a->buffer->bytes =
            (size_t)grown((int64_t)a->buffer->bytes, (int64_t)b->buffer->bytes, most_growth);
    }
    return FRL_OK;
}

static frl_status join_sides(struct planner *sides)
{
    struct plan *plan = sides[0].plan, *later = sides[1].plan;

    ON_BOTH_SIDES(planner_prune(planner))
    SUITS_IF(sides[0].drafts.count == sides[1].drafts.count);
    for (size_t i = 0; i < sides->drafts.count; i++)
        FRL_TRY(join_drafts(plan, sides[0].drafts.items[i], sides[1].drafts.items[i]));
    for (size_t i = 0; i < plan->segment->outputs.count; i++) {
        const struct plan_output *a = &plan->outputs[i], *b = &later->outputs[i];

        SUITS_IF(a->in_place == b->in_place && a->is_channels_last == b->is_channels_last &&
                 !a->room == !b->room);
    }
    plan->later_outputs = later->outputs;
    plan->cached.later_key = later->cached.key;
    FRL_TRY(LIST_PUSH(&plan->region, plan->kept, &later->cached.object));
    object_retain(later);
    /* What does not even hold for the next length would be planned again for each. */
    SUITS_IF(plan_guards_hold(plan, 2));
    return FRL_OK;
}

frl_status plan_growth(struct planner *sides, const struct plan_key *keys)
{
    const struct segment *segment = keys->segment;
    struct cached_plan *cached = &sides->plan->cached;

    while (keys[0].words[cached->clock] == keys[1].words[cached->clock])
        cached->clock++;
    cached->most_growth = clamp64(keys->words[cached->clock], least_reach, most_reach);
    cached->least_growth = -keys->words[cached->clock];
    ON_BOTH_SIDES(FRL_TRY(planner_bind_inputs(planner, &keys[side])))
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const struct value *value = segment->inputs.items[i].value;

        /* An accelerator's copy comes first. What grows stays with the host's. */
        if (!shape_equal(&keys[0].inputs[i]->view.shape, &keys[1].inputs[i]->view.shape) &&
            (*forms_entry(sides, value))->next)
            ON_BOTH_SIDES(*forms_entry(planner, value) = (*forms_entry(planner, value))->next)
        FRL_TRY(compare_value(sides, value));
    }
    FRL_TRY(plan_in_step(sides, segment->first, segment->end));
    ON_BOTH_SIDES(FRL_TRY(planner_bind_outputs(planner, &keys[side])))
    return join_sides(sides);
}

bool plan_guards_hold(const struct plan *plan, int64_t growth)
{
    for (size_t i = 0; growth != 0 && i < plan->guards.count; i++) {
        if (!guard_holds(&plan->guards.items[i], growth))
            return false;
    }
    return true;
}
