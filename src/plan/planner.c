/* Walking a segment's nodes with real shapes: each becomes a known value, a view, or a step. */
#include "plan/planner.h"

#include "backend/cpu/portable.h"
#include "ops/arguments.h"

/* Bytes on the stack: enough for most nodes' operands, which would else be half of the planner's
 * memory. */
enum {
    VISIT_ROOM = 2 << 10
};

/* What planning one node takes. */
struct visit {
    struct step_request request; /* first: back ends hand it back */
    struct planner *planner;
    struct op_call call;
    struct op_call wide; /* the call with float32 for its half types, once that is made */
    uint64_t storages;   /* of the kernel that is being asked */
    struct form **inputs;
    struct form **step_forms;
    struct region *passing;
};

static frl_status begin_visit(struct planner *planner, const struct node *node,
                              struct region *passing, struct visit *visit)
{
    struct view *views = NULL;

    *visit = (struct visit){.planner = planner, .passing = passing};
    FRL_TRY(REGION_NEW(passing, views, node->input_count + op_output_slots(node)));
    FRL_TRY(REGION_NEW(passing, visit->inputs, node->input_count));
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        FRL_TRY(form_of_value(planner, node->inputs[i], &visit->inputs[i]));
        views[i] = visit->inputs[i]->view;
        FRL_CHECK(views[i].data || !op_mask_has(node->op->value_inputs, i), FRL_INTERNAL,
                  "input %zu is not known while planning", i);
    }
    visit->call = (struct op_call){.params = node->params,
                                   .opset = node->opset,
                                   .inputs = views,
                                   .input_count = node->input_count,
                                   .outputs = views + node->input_count,
                                   .output_count = node->output_count};
    return FRL_OK;
}

static bool outputs_are_empty(const struct op_call *call)
{
    for (size_t i = 0; i < call->output_count; i++) {
        if (shape_count(&call->outputs[i].shape) > 0)
            return false;
    }
    return true;
}

/* Shape arithmetic, and whatever else is known and small. */
static bool should_compute_now(const struct visit *visit, const struct node *node)
{
    const struct op_call *call = &visit->call;
    /* For an accelerator more: a step on the host would hold it up in every run. */
    int64_t most =
        visit->planner->program->device->accelerator ? 64 * SMALL_CONSTANT : SMALL_CONSTANT;
    bool needed = false;
    bool small = true;

    if (outputs_are_empty(call))
        return true;
    if (visit->planner->node_grows && !visit->planner->may_compute)
        return false;
    for (size_t i = 0; i < call->input_count; i++) {
        if (op_has_input(call, i) && !call->inputs[i].data &&
            !op_mask_has(node->op->shape_inputs, i))
            return false;
    }
    for (size_t i = 0; i < call->output_count; i++) {
        needed |= visit->planner->partition->needed_by_shapes[node->outputs[i]->id];
        small &=
            shape_count(&call->outputs[i].shape) <= most && call->outputs[i].dtype != FRL_STRING;
    }
    return (needed || small) && !(node->op->flags & OP_RANDOM);
}

static frl_status compute_now(struct visit *visit, const struct node *node)
{
    struct planner *planner = visit->planner;

    for (size_t i = 0; i < node->output_count; i++) {
        struct view *output = &visit->call.outputs[i];

        output->data = region_alloc(&planner->plan->region, 1, view_bytes(output));
        if (!output->data)
            return FRL_OUT_OF_MEMORY;
        FRL_TRY(form_at(planner, output, false, forms_entry(planner, node->outputs[i])));
    }
    return op_run(node->op, &visit->call);
}

static frl_status add_view(struct visit *visit, const struct node *node, size_t index,
                           const struct form *input, const struct layout *layout)
{
    struct form **out = forms_entry(visit->planner, node->outputs[index]);

    FRL_TRY(REGION_NEW(visit->planner->scratch, *out, 1));
    **out = (struct form){
        visit->call.outputs[index], {input->operand.stored, *layout}, input->buffer, NULL};
    (*out)->view.data = node->op->restride ? NULL : input->view.data;
    return FRL_OK;
}

/* The layout to copy into, so that the input can take `shape`. If the result's channels are
 * neighbours in memory now, as after a channel shuffle, they stay so. */
static struct layout layout_for_reshape(const struct form *input, const struct shape *shape)
{
    const struct shape *own = &input->view.shape;
    const struct layout channels_last = layout_channels_last(shape);
    struct layout layout;

    if (shape->rank > 2 && layout_reshape(shape, &channels_last, own, &layout)) {
        for (int axis = 0; axis < own->rank; axis++) {
            if (own->dims[axis] > 1 && input->operand.layout.strides[axis] == 1 &&
                layout.strides[axis] < shape->dims[1])
                return layout;
        }
    }
    return layout_row_major(own);
}

static frl_status plan_reshape(struct visit *visit, const struct node *node)
{
    struct form *input = visit->inputs[0];
    const struct shape *shape = &visit->call.outputs[0].shape;
    struct layout layout;

    if (!layout_reshape(&input->view.shape, &input->operand.layout, shape, &layout)) {
        struct operand dense = {input->operand.stored, node->outputs[0]->user
                                                           ? layout_for_reshape(input, shape)
                                                           : layout_row_major(&input->view.shape)};

        FRL_TRY(form_arrange(visit->planner, input, input->buffer->on_device, &dense, &input));
        layout_reshape(&input->view.shape, &input->operand.layout, shape, &layout);
    }
    return add_view(visit, node, 0, input, &layout);
}

static frl_status plan_selection(struct visit *visit, const struct node *node)
{
    struct layout layout;

    for (size_t i = 0; i < node->output_count; i++) {
        node->op->restride(&visit->call, i, &visit->inputs[0]->operand.layout, &layout);
        FRL_TRY(add_view(visit, node, i, visit->inputs[0], &layout));
    }
    return FRL_OK;
}

static frl_status use_input(struct step_request *request, size_t index,
                            const struct operand *wanted)
{
    struct visit *visit = (struct visit *)request;
    const bool on_device = request->backend->space != NULL;
    const struct view *shown = &request->call->inputs[index];
    struct form **form = &visit->step_forms[index];

    if (!visit->inputs[index])
        return FRL_OK;
    FRL_TRY(form_arrange(visit->planner, visit->inputs[index], on_device, wanted, form));
    const struct operand *found = &(*form)->operand;

    if (!wanted && found->stored != shown->dtype && !dtype_in(found->stored, visit->storages))
        FRL_TRY(form_arrange(
            visit->planner, visit->inputs[index], on_device,
            &(struct operand){shown->dtype, layout_like(&shown->shape, &found->layout)}, form));
    request->inputs[index] = (*form)->operand;
    return FRL_OK;
}

static struct original original_of(const struct step_request *request, size_t index)
{
    const struct form *source = ((const struct visit *)request)->inputs[index]->buffer->copy_of;

    return source ? (struct original){source->view.shape, source->operand.layout}
                  : (struct original){0};
}

static void use_original(struct step_request *request, size_t index)
{
    struct visit *visit = (struct visit *)request;

    visit->step_forms[index] = visit->inputs[index]->buffer->copy_of;
    request->inputs[index] = visit->step_forms[index]->operand;
}

static bool has_room(const struct step_request *request, size_t index)
{
    const struct form *form = ((const struct visit *)request)->inputs[index];

    return form && form->buffer->roomy == form;
}

static void extend_input(struct step_request *request, size_t index, size_t output, int axis)
{
    struct visit *visit = (struct visit *)request;

    if (!has_room(request, index) || visit->inputs[index]->buffer->room_axis != axis)
        return;
    struct form *input = visit->inputs[index];

    input->buffer->roomy = NULL;
    *input->buffer->room = request->call->outputs[output].shape.dims[axis];
    request->outputs[output] = input->operand;
    visit->step_forms[request->call->input_count + output] = input;
}

static bool has_halves(const struct op_call *call)
{
    /* The outputs follow the inputs. */
    for (size_t i = 0; i < call->input_count + call->output_count; i++) {
        if (dtype_in(call->inputs[i].dtype, DTYPES_HALF))
            return true;
    }
    return false;
}

/* Only small values stay known: those are the ones that kernels read while they plan. */
static frl_status widen_call(struct visit *visit, const struct node *node)
{
    const size_t count = node->input_count + op_output_slots(node);
    struct view *views = NULL;

    FRL_TRY(REGION_NEW(visit->passing, views, count));
    for (size_t i = 0; i < count; i++) {
        const struct view *typed = &visit->call.inputs[i];
        const int64_t elements = shape_count(&typed->shape);
        float *known = NULL;

        views[i] = *typed;
        if (!dtype_in(typed->dtype, DTYPES_HALF))
            continue;
        if (typed->data && elements <= SMALL_CONSTANT) {
            FRL_TRY(REGION_NEW(&visit->planner->plan->region, known, elements));
            dtype_convert(FRL_FLOAT32, known, typed->dtype, typed->data, elements);
        }
        views[i] = (struct view){FRL_FLOAT32, typed->shape, known};
    }
    visit->wide = visit->call;
    visit->wide.inputs = views;
    visit->wide.outputs = views + node->input_count;
    return FRL_OK;
}

/* The call as a claim's kernel is to see it. The reference rounds after every node. */
static frl_status show_call(struct visit *visit, const struct node *node, const struct claim *claim,
                            const struct op_call **out)
{
    const bool widens =
        claim->kernel.plan == plan_portable
            ? node->op->flags & OP_WIDENS_HALF && !visit->planner->program->options.reference
            : !claim->backend->space;

    *out = widens && has_halves(&visit->call) ? &visit->wide : &visit->call;
    return (*out)->inputs ? FRL_OK : widen_call(visit, node);
}

/* Afterwards visit->request.run tells whether the kernel took the node. */
static frl_status offer(struct visit *visit, const struct node *node, const struct claim *claim)
{
    struct planner *planner = visit->planner;
    const struct program *program = planner->program;
    struct step_request *request = &visit->request;
    struct operand *operands = NULL;
    const struct op_call *shown = NULL;
    size_t count = node->input_count + node->output_count;

    FRL_TRY(show_call(visit, node, claim, &shown));
    FRL_TRY(REGION_NEW(visit->passing, operands, count));
    visit->storages = claim->kernel.storages;
    FRL_TRY(REGION_NEW(planner->scratch, visit->step_forms, count + 1));
    *request = (struct step_request){
        .backend = claim->backend,
        .node = node,
        .state = claim->kernel.state,
        .call = shown,
        .typed = &visit->call,
        .precision = program->options.precision,
        .threads = planner->threads,
        .region = &planner->plan->region,
        .inputs = operands,
        .grows = planner->node_grows,
        .use_input = use_input,
        .original_of = original_of,
        .use_original = use_original,
        .has_room = has_room,
        .extend_input = extend_input,
        .outputs = operands + node->input_count,
    };
    for (size_t i = 0; i < node->input_count; i++)
        request->inputs[i] = visit->inputs[i] ? visit->inputs[i]->operand : (struct operand){0};
    for (size_t i = 0; i < node->output_count; i++)
        request->outputs[i] = (struct operand){shown->outputs[i].dtype,
                                               layout_row_major(&visit->call.outputs[i].shape)};

    frl_status status = claim->kernel.plan(request);
    FRL_AUTO(object) *keep = FRL_MOVE(request->keep);
    if (status != FRL_OK || !request->run)
        return status;
    if (keep) {
        FRL_TRY(LIST_PUSH(&planner->plan->region, planner->plan->kept, keep));
        keep = NULL;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        struct form **form = forms_entry(planner, node->outputs[i]);
        const struct form *extended = visit->step_forms[node->input_count + i];

        FRL_TRY(form_create(planner, &visit->call.outputs[i], &request->outputs[i],
                            claim->backend->space != NULL, form));
        if (extended)
            (*form)->buffer = extended->buffer;
        visit->step_forms[node->input_count + i] = *form;
    }
    return planner_add_step(planner, request, visit->step_forms);
}

/* Tuned kernels are spared empty operands, unless the weights exist in no other form. */
static bool suits_claim(const struct op *op, const struct op_call *call, const struct claim *claim)
{
    for (size_t i = 0; i < call->input_count + call->output_count && !claim->kernel.packed_inputs;
         i++) {
        const struct view *view =
            i < call->input_count ? &call->inputs[i] : &call->outputs[i - call->input_count];

        if (i < call->input_count && op_mask_has(op->value_inputs | claim->kernel.may_be_empty, i))
            continue; /* or an argument, such as the region that Resize leaves empty */
        if (shape_count(&view->shape) == 0 ||
            (view->dtype == FRL_STRING && !dtype_in(FRL_STRING, claim->kernel.storages)))
            return false;
    }
    return true;
}

static frl_status offer_to_claims(struct visit *visit, const struct node *node)
{
    const struct claim *claim = visit->planner->program->claims[node->id];

    for (; claim && !visit->request.run; claim = claim->next) {
        if ((!visit->planner->node_grows || claim->kernel.follows_growth) &&
            suits_claim(node->op, &visit->call, claim))
            FRL_TRY(offer(visit, node, claim));
    }
    return FRL_OK;
}

/* A node with a body. If it is an operator, a claim may be all that has its weights. */
static frl_status plan_whole(struct visit *visit, const struct node *node, bool *is_planned)
{
    const bool is_operator = node->op->expand != NULL;

    if (!visit->planner->program->claims[node->id])
        return FRL_OK;
    const frl_status inferred = op_infer(node->op, &visit->call);

    if (inferred != FRL_OK)
        return is_operator ? inferred : FRL_OK;
    *is_planned = is_operator && outputs_are_empty(&visit->call);
    if (*is_planned)
        return compute_now(visit, node);
    if (is_operator || !should_compute_now(visit, node))
        FRL_TRY(offer_to_claims(visit, node));
    *is_planned = visit->request.run != NULL;
    return FRL_OK;
}

frl_status planner_choose_branch(struct planner *planner, const struct node *node,
                                 const struct node **first, const struct node **end)
{
    const struct node *first_else = ((const struct control_params *)node->params)->first_else;
    struct form *condition = NULL;
    int64_t holds = 0;

    FRL_TRY(form_of_value(planner, node->inputs[0], &condition));
    FRL_CHECK(condition->view.data, FRL_INTERNAL, "the condition is not known while planning");
    FRL_TRY(argument_int(&condition->view, "the condition", &holds));
    *first = holds ? node->body.first : first_else;
    *end = holds ? first_else : NULL;
    return FRL_OK;
}

static frl_status plan_branch(struct planner *planner, const struct node *node)
{
    const struct node *member = NULL, *end = NULL;

    FRL_TRY(planner_choose_branch(planner, node, &member, &end));
    for (; member != end; member = member->next)
        FRL_TRY(plan_node(planner, member));
    return FRL_OK;
}

static frl_status plan_plain(struct visit *visit, const struct node *node)
{
    const struct program *program = visit->planner->program;

    FRL_TRY(op_infer(node->op, &visit->call));
    if (node->op->flags & OP_RESHAPES && !outputs_are_empty(&visit->call))
        return plan_reshape(visit, node);
    if (should_compute_now(visit, node))
        return compute_now(visit, node);
    if (node->op->restride)
        return plan_selection(visit, node);
    FRL_TRY(offer_to_claims(visit, node));
    if (visit->request.run)
        return FRL_OK;
    if (visit->planner->node_grows && !visit->planner->may_be_portable)
        return FRL_UNSUPPORTED;
    return offer(visit, node, &(struct claim){program->device->cpu, {.plan = plan_portable}});
}

frl_status planner_infer(struct planner *planner, const struct node *node, struct region *region,
                         struct op_call *out)
{
    struct visit visit;

    FRL_TRY(begin_visit(planner, node, region, &visit));
    *out = visit.call;
    return op_infer(node->op, out);
}

frl_status plan_as_one(struct planner *planner, const struct node *node, bool *is_planned)
{
    _Alignas(16) char room[VISIT_ROOM];
    REGION_SCOPE(passing);
    struct visit visit;

    passing = (struct region){.next = room, .available = sizeof room};
    planner->node = node;
    *is_planned = !node->body.first;
    FRL_TRY(begin_visit(planner, node, &passing, &visit));
    return node->body.first ? plan_whole(&visit, node, is_planned) : plan_plain(&visit, node);
}

frl_status plan_node(struct planner *planner, const struct node *node)
{
    bool is_planned = true;

    FRL_TRY(node_has_branches(node) ? plan_branch(planner, node)
                                    : plan_as_one(planner, node, &is_planned),
            "%s", node_format(node).text);
    for (const struct node *member = node->body.first; member && !is_planned; member = member->next)
        FRL_TRY(plan_node(planner, member));
    return FRL_OK;
}
