/* Getting a value into the memory, layout and stored type that a kernel wants. */
#include "plan/planner.h"

static frl_status form_in(struct planner *planner, const struct view *view,
                          const struct operand *operand, struct planned_buffer buffer,
                          struct form **out)
{
    struct {
        struct form form;
        struct planned_buffer buffer;
    } *both = NULL;

    FRL_TRY(REGION_NEW(planner->scratch, both, 1));
    both->form.view = *view;
    both->form.operand =
        operand ? *operand : (struct operand){view->dtype, layout_row_major(&view->shape)};
    both->form.operand.layout.offset = 0;
    both->form.buffer = &both->buffer;
    both->buffer = buffer;
    both->buffer.bytes =
        (size_t)shape_count(&view->shape) * frl_dtype_size(both->form.operand.stored);
    *out = &both->form;
    return FRL_OK;
}

frl_status form_create(struct planner *planner, const struct view *view,
                       const struct operand *operand, bool on_device, struct form **out)
{
    struct planned_buffer buffer = {.base = on_device ? BASE_DEVICE_ARENA : BASE_HOST_ARENA,
                                    .on_device = on_device};

    FRL_TRY(form_in(planner, view, operand, buffer, out));
    (*out)->view.data = NULL;
    return FRL_OK;
}

frl_status form_at(struct planner *planner, const struct view *view, bool on_device,
                   struct form **out)
{
    struct planned_buffer buffer = {
        .base = BASE_ABSOLUTE, .offset = (uintptr_t)view->data, .on_device = on_device};

    FRL_TRY(form_in(planner, view, NULL, buffer, out));
    if (on_device)
        (*out)->view.data = NULL;
    return FRL_OK;
}

frl_status form_of_value(struct planner *planner, const struct value *value, struct form **out)
{
    struct form **form = forms_entry(planner, value);
    const struct constant *constant = value->constant;

    /* A constant that exists only in packed forms gets a form with no address, for its shape. */
    if (!*form && constant && (constant->tensor || !constant->device_tensor)) {
        FRL_TRY(form_at(planner, &constant->view, false, form));
        if (constant->device_tensor)
            FRL_TRY(form_at(planner, &constant->device_tensor->view, true, &(*form)->next));
    } else if (!*form && constant) {
        FRL_TRY(form_at(planner, &constant->device_tensor->view, true, form));
    }
    FRL_CHECK(*form, FRL_INTERNAL, "\"%s\" has not been planned", value->name);
    *out = *form;
    return FRL_OK;
}

/* The updated input must be all of its buffer, and no other operand a view of that. */
static void note_update(const struct planner *planner, const struct step_request *request,
                        struct form *const *forms)
{
    const size_t updated = (size_t)__builtin_ctz(request->node->op->updated_input);
    const struct form *input = forms[updated], *output = forms[request->call->input_count];

    for (size_t i = 0; input && i < request->call->input_count; i++) {
        if (i != updated && forms[i] && forms[i]->buffer == input->buffer)
            return;
    }
    if (input && input->buffer->bytes == output->buffer->bytes &&
        shape_equal(&input->view.shape, &output->view.shape) && input->operand.layout.offset == 0) {
        output->buffer->updates = input->buffer;
        output->buffer->made_in = planner->drafts.count;
    }
}

frl_status planner_add_step(struct planner *planner, const struct step_request *request,
                            struct form **forms)
{
    const double work_per_element = 10;
    const struct op_call *call = request->call;
    const struct op *op = request->node ? request->node->op : NULL;
    size_t operand_count = call->input_count + call->output_count;
    struct draft *draft = NULL;

    FRL_TRY(REGION_NEW(planner->scratch, draft, 1));
    if (request->scratch_bytes > 0) {
        struct view bytes = {FRL_UINT8, {1, {(int64_t)request->scratch_bytes}}, NULL};

        FRL_TRY(shape_check(&bytes.shape));
        FRL_TRY(form_create(planner, &bytes, NULL, request->backend->space != NULL,
                            &forms[operand_count]));
    }
    for (size_t i = 0; i < operand_count; i++) {
        if (forms[i])
            forms[i]->buffer->last_step = planner->drafts.count;
    }
    if (request->updates_in_place)
        note_update(planner, request, forms);
    draft->forms = forms;
    draft->bands = request->bands;
    draft->grows = request->grows;
    draft->can_follow = request->can_follow;
    draft->step = (struct step){
        .run = request->run,
        .args = request->args,
        .input_count = call->input_count,
        .address_count = operand_count + 1,
        .device_type = request->backend->type,
        .node = planner->node,
        .op_name = op ? op->name : "Copy",
        .kernel_name = request->name,
        .is_copy = !op,
        .shape = call->outputs[0].shape,
        .flops = op && op->flops ? op->flops(call) : 0,
    };
    draft->work = draft->step.flops + request->hidden_work;
    for (size_t i = 0; i < operand_count; i++) {
        const struct view *view =
            i < call->input_count ? &call->inputs[i] : &call->outputs[i - call->input_count];

        draft->work += work_per_element * (double)shape_count(&view->shape);
    }
    return LIST_PUSH(planner->scratch, planner->drafts, draft);
}

struct transfer {
    const struct queue_calls *queues;
    enum transfer_direction direction;
    size_t bytes;
};

static frl_status run_transfer(const struct step_call *call)
{
    const struct transfer *transfer = call->args;

    return transfer->queues->transfer(call->queue, transfer->direction, call->outputs[0],
                                      call->inputs[0], transfer->bytes);
}

frl_status form_copy(struct planner *planner, struct form *source, bool on_device,
                     const struct operand *wanted, struct form **out)
{
    const struct device *device = planner->program->device;
    struct view output = source->view;
    struct op_call call = {
        .inputs = &source->view, .input_count = 1, .outputs = &output, .output_count = 1};
    struct form **forms = NULL;

    FRL_TRY(REGION_NEW(planner->scratch, forms, 3));
    forms[0] = source;
    FRL_TRY(form_create(planner, &source->view, wanted, on_device, &forms[1]));
    struct step_request request = {
        .backend = on_device || source->buffer->on_device ? device->accelerator : device->cpu,
        .call = &call,
        .threads = planner->threads,
        .region = &planner->plan->region,
        .inputs = &source->operand,
        .grows = source->grows && !on_device && !source->buffer->on_device,
        .outputs = &forms[1]->operand,
    };
    *out = forms[1];
    forms[1]->grows = source->grows;
    if (forms[1]->operand.stored == source->operand.stored &&
        on_device == source->buffer->on_device &&
        layout_is_row_major(&output.shape, &forms[1]->operand.layout))
        forms[1]->buffer->copy_of = source;
    if (forms[1]->buffer->bytes == 0) {
        *forms[1]->buffer = (struct planned_buffer){
            .base = BASE_ABSOLUTE, .offset = (uintptr_t)planner->plan, .on_device = on_device};
        return FRL_OK;
    }
    if (on_device == source->buffer->on_device) {
        FRL_TRY(request.backend->plan_copy(&request));
    } else {
        struct transfer transfer = {request.backend->queues,
                                    on_device ? HOST_TO_DEVICE : DEVICE_TO_HOST,
                                    forms[1]->buffer->bytes};

        FRL_TRY(step_accept(&request, on_device ? "upload" : "download", run_transfer, &transfer,
                            sizeof transfer));
    }
    return planner_add_step(planner, &request, forms);
}

/* A known value, or a view of one, goes to the device once, into memory that the plan keeps. */
static frl_status upload_now(struct planner *planner, const struct form *source, struct form **out)
{
    FRL_AUTO(tensor) *tensor = NULL;
    struct space *space = device_space(planner->program->device);
    const struct planned_buffer *buffer = source->buffer;

    FRL_TRY(
        tensor_create_in(space, FRL_UINT8, &(struct shape){1, {(int64_t)buffer->bytes}}, &tensor));
    FRL_TRY(space->transfer(space, HOST_TO_DEVICE, tensor->view.data, (void *)buffer->offset,
                            buffer->bytes));
    FRL_TRY(form_at(planner, &tensor->view, true, out));
    (*out)->view = (struct view){source->view.dtype, source->view.shape, NULL};
    (*out)->operand = source->operand;
    FRL_TRY(LIST_PUSH(&planner->plan->region, planner->plan->kept, &tensor->object));
    tensor = NULL;
    return FRL_OK;
}

static bool form_is(const struct form *form, bool on_device, const struct operand *wanted)
{
    const struct operand *own = &form->operand;
    bool aligned =
        own->layout.offset * (int64_t)frl_dtype_size(own->stored) % OPERAND_ALIGNMENT == 0;

    if (form->buffer->on_device != on_device || !wanted)
        return form->buffer->on_device == on_device;
    return own->stored == wanted->stored && (aligned || !wanted->aligned) &&
           layout_equal(&form->view.shape, &own->layout, &wanted->layout);
}

static struct form *find_form(struct form *form, bool on_device, const struct operand *wanted)
{
    while (form && !form_is(form, on_device, wanted))
        form = form->next;
    return form;
}

/* A value crosses in its own type, or in the one that the host wants. */
static frl_status cross_over(struct planner *planner, struct form *form, bool on_device,
                             const struct operand *wanted, struct form **out)
{
    struct operand dense = {form->view.dtype,
                            layout_like(&form->view.shape, &form->operand.layout)};
    struct form *source = NULL;

    if (on_device && form->buffer->base == BASE_ABSOLUTE)
        return upload_now(planner, form, out);
    if (!on_device && wanted)
        dense = *wanted;
    FRL_TRY(form_arrange(planner, form, !on_device, &dense, &source));
    return form_copy(planner, source, on_device, &dense, out);
}

static void remember(struct form *form, struct form *another)
{
    while (form->next)
        form = form->next;
    form->next = another;
}

/* A constant is converted once for the plan. Its layout stays. */
static frl_status convert_now(struct planner *planner, const struct form *source,
                              const struct operand *wanted, struct form **out)
{
    const struct operand *own = &source->operand;
    const int64_t count = shape_count(&source->view.shape);
    void *data =
        region_alloc(&planner->plan->region, (size_t)count, frl_dtype_size(wanted->stored));

    if (!data)
        return FRL_OUT_OF_MEMORY;
    dtype_convert(wanted->stored, data, own->stored,
                  (const char *)source->buffer->offset +
                      own->layout.offset * (int64_t)frl_dtype_size(own->stored),
                  count);
    FRL_TRY(form_in(planner, &source->view, wanted,
                    (struct planned_buffer){.base = BASE_ABSOLUTE, .offset = (uintptr_t)data},
                    out));
    (*out)->view.data = NULL;
    return FRL_OK;
}

/* On the host, one copy changes the storage of a dense form, and another its layout. */
static frl_status rearrange(struct planner *planner, struct form *form, bool on_device,
                            const struct operand *wanted, struct form **out)
{
    /* Each plan would hold its own copy. */
    const int64_t most_converted_now = 1 << 20;
    struct form *source = find_form(form, on_device, NULL);

    for (struct form *other = source; other && !on_device; other = other->next) {
        if (!other->buffer->on_device && other->operand.stored == wanted->stored &&
            source->operand.stored != wanted->stored)
            source = other;
    }
    if (on_device || source->operand.stored == wanted->stored)
        return form_copy(planner, source, on_device, wanted, out);
    FRL_TRY(form_arrange(planner, form, false,
                         &(struct operand){source->operand.stored, wanted->layout}, &source));
    if (source->buffer->base == BASE_ABSOLUTE && !source->grows &&
        shape_count(&source->view.shape) <= most_converted_now)
        return convert_now(planner, source, wanted, out);
    return form_copy(planner, source, false, wanted, out);
}

frl_status form_arrange(struct planner *planner, struct form *form, bool on_device,
                        const struct operand *wanted, struct form **out)
{
    struct form *result = find_form(form, on_device, wanted);

    if (!result && !find_form(form, on_device, NULL)) {
        FRL_TRY(cross_over(planner, form, on_device, wanted, &result));
        remember(form, result);
        result = find_form(form, on_device, wanted);
    }
    if (!result) {
        FRL_TRY(rearrange(planner, form, on_device, wanted, &result));
        remember(form, result);
    }
    *out = result;
    return FRL_OK;
}
