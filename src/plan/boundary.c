/* A segment's inputs and outputs. A device's step that touches the caller's memory cannot be
 * replayed, so a copy at the start reads each input, and a copy at the end writes each output. The
 * exception is an input that is to be overwritten, such as a decoder's cache. */
#include <string.h>

#include "plan/planner.h"

static frl_status bind_key(struct planner *planner, const struct plan_key *key, size_t index)
{
    const struct segment_input *input = &key->segment->inputs.items[index];
    struct form **form = forms_entry(planner, input->value);
    struct view view = key->inputs[index]->view;

    FRL_CHECK(view.dtype != FRL_STRING, FRL_UNSUPPORTED,
              "a size or a branch depends on the strings \"%s\"", input->value->name);
    view.data = region_alloc(&planner->plan->region, 1, view_bytes(&view));
    if (!view.data)
        return FRL_OUT_OF_MEMORY;
    if (view_bytes(&view) > 0)
        memcpy(view.data, key->inputs[index]->view.data, view_bytes(&view));
    return form_at(planner, &view, false, form);
}

static frl_status make_steady(struct planner *planner, struct planned_buffer *buffer)
{
    buffer->steady = true;
    return LIST_PUSH(&planner->plan->region, planner->plan->steady_bases, buffer->base);
}

static frl_status bind_input(struct planner *planner, const struct plan_key *key, size_t index,
                             bool is_overwritten)
{
    const struct tensor *tensor = key->inputs[index];
    struct form **form = forms_entry(planner, key->segment->inputs.items[index].value);

    FRL_TRY(
        form_create(planner, &tensor->view,
                    tensor->plain ? NULL : &(struct operand){tensor->view.dtype, tensor->layout},
                    tensor->space != NULL, form));
    (*form)->buffer->base = BASE_FIRST_INPUT + index;
    if (!planner->program->device->accelerator || tensor->view.dtype == FRL_STRING)
        return FRL_OK;
    if (tensor->space && is_overwritten)
        return make_steady(planner, (*form)->buffer);
    struct form *given = *form;

    /* The device's form comes first, since views are made of that. */
    FRL_TRY(form_copy(planner, given, true, NULL, form));
    (*form)->next = tensor->space ? NULL : given;
    return FRL_OK;
}

frl_status planner_bind_inputs(struct planner *planner, const struct plan_key *key)
{
    const struct segment *segment = key->segment;
    bool *is_overwritten = NULL;

    FRL_TRY(REGION_NEW(planner->scratch, is_overwritten, segment->inputs.count + 1));
    for (size_t i = 0; i < segment->outputs.count; i++)
        is_overwritten[key->wishes[i].overwritten] = true;
    planner->node = segment->first;
    for (size_t i = 0; i < segment->inputs.count; i++)
        FRL_TRY(segment->inputs.items[i].keyed
                    ? bind_key(planner, key, i)
                    : bind_input(planner, key, i, is_overwritten[i + 1]));
    for (size_t i = 0; i < segment->outputs.count; i++) {
        const uint32_t input = key->wishes[i].overwritten;

        if (input == 0 || !key->inputs[input - 1]->room_axis)
            continue;
        const struct form *form = *forms_entry(planner, segment->inputs.items[input - 1].value);

        form->buffer->roomy = form;
        form->buffer->room_axis = key->inputs[input - 1]->room_axis - 1;
        form->buffer->room = &planner->plan->outputs[i].room;
    }
    return FRL_OK;
}

static bool is_whole(const struct form *form)
{
    return form->buffer->bytes == view_bytes(&form->view) &&
           form->operand.stored == form->view.dtype && form->operand.layout.offset == 0;
}

static bool is_whole_and_plain(const struct form *form)
{
    return is_whole(form) && layout_is_row_major(&form->view.shape, &form->operand.layout);
}

static bool is_whole_and_channels_last(const struct form *form)
{
    const struct shape *shape = &form->view.shape;

    if (shape->rank < 3 || form->view.dtype == FRL_STRING || !buffer_in_arena(form->buffer) ||
        !is_whole(form) || is_whole_and_plain(form))
        return false;
    const struct layout channels_last = layout_channels_last(shape);

    return layout_equal(shape, &form->operand.layout, &channels_last);
}

/* A row-major form that is all of a buffer which a step writes, and which nothing else has claimed.
 */
static frl_status form_for_output(struct planner *planner, struct form *form, bool on_device,
                                  struct form **out)
{
    struct operand plain = {form->view.dtype, layout_row_major(&form->view.shape)};
    size_t steps_before = planner->drafts.count;

    FRL_TRY(form_arrange(planner, form, on_device, &plain, out));
    if (buffer_in_arena((*out)->buffer) && is_whole_and_plain(*out) &&
        (!on_device || planner->drafts.count > steps_before))
        return FRL_OK;
    return form_copy(planner, *out, on_device, &plain, out);
}

/* The buffer that the step which makes `buffer` may update, since nothing reads it later; or NULL.
 */
static struct planned_buffer *predecessor(const struct planned_buffer *buffer)
{
    struct planned_buffer *updated = buffer->updates;

    return updated && buffer_in_arena(buffer) && updated->last_step == buffer->made_in ? updated
                                                                                       : NULL;
}

/* Whether the form is the input that has room, at any length. */
static bool is_extension(const struct form *form, const struct tensor *input)
{
    struct shape shape = input->view.shape;

    shape.dims[input->room_axis - 1] = form->view.shape.dims[input->room_axis - 1];
    return shape_equal(&shape, &form->view.shape) && form->operand.layout.offset == 0 &&
           layout_equal(&shape, &form->operand.layout, &input->layout);
}

/* Whether the output is the input that it is wished over, or made by steps that can update it. */
static bool can_be_in_place(const struct plan_key *key, const struct form *form, size_t index)
{
    const uint32_t input = key->wishes[index].overwritten;
    const struct planned_buffer *first = form->buffer;

    if (input > 0 && key->inputs[input - 1]->room_axis)
        return first->base == BASE_FIRST_INPUT + input - 1 &&
               is_extension(form, key->inputs[input - 1]);
    while (input > 0 && predecessor(first))
        first = predecessor(first);
    return input > 0 && first->base == BASE_FIRST_INPUT + input - 1 && is_whole_and_plain(form) &&
           form->view.dtype == key->inputs[input - 1]->view.dtype &&
           shape_equal(&form->view.shape, &key->inputs[input - 1]->view.shape);
}

static frl_status bind_output(struct planner *planner, const struct plan_key *key, size_t index)
{
    const struct value *value = key->segment->outputs.items[index].value;
    const enum placement placement = key->wishes[index].placement;
    struct plan_output *output = &planner->plan->outputs[index];
    struct form *form = *forms_entry(planner, value);

    *output = (struct plan_output){
        .view = {form->view.dtype, form->view.shape, NULL},
        .on_device = placement == PLACE_WHERE_MADE
                         ? form->buffer->on_device
                         : placement == PLACE_ON_DEVICE && form->view.dtype != FRL_STRING,
        .room = output->room,
    };
    if (placement == PLACE_NOWHERE || shape_count(&form->view.shape) == 0)
        return FRL_OK;
    planner->node = value->producer;
    output->in_place =
        output->on_device == form->buffer->on_device && can_be_in_place(key, form, index);
    output->is_channels_last = placement == PLACE_WHERE_MADE &&
                               !planner->program->device->accelerator &&
                               is_whole_and_channels_last(form);
    if (!output->in_place && !output->is_channels_last)
        FRL_TRY(form_for_output(planner, form, output->on_device, &form));
    form->buffer->needed = true;
    /* What it is updated from lies in the same memory, so at most the first of those steps copies.
     */
    for (struct planned_buffer *buffer = form->buffer, *earlier; buffer && buffer_in_arena(buffer);
         buffer = earlier) {
        earlier = predecessor(buffer);
        buffer->base = BASE_FIRST_INPUT + key->segment->inputs.count + index;
        buffer->steady = output->in_place;
    }
    return FRL_OK;
}

frl_status planner_bind_outputs(struct planner *planner, const struct plan_key *key)
{
    const struct segment *segment = key->segment;

    /* An output is read after every step, in any of its forms. */
    for (size_t i = 0; i < segment->outputs.count; i++) {
        const struct form *form = *forms_entry(planner, segment->outputs.items[i].value);

        for (; form && key->wishes[i].placement != PLACE_NOWHERE; form = form->next)
            form->buffer->last_step = planner->drafts.count;
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        FRL_TRY(bind_output(planner, key, i));
    return FRL_OK;
}
