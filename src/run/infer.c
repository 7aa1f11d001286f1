/* The planner reads no elements but those of keyed inputs, so it is shown tensors that have none.
 */
#include "run/infer.h"

#include "plan/plan.h"

static frl_status infer_segment(const struct program *program, const struct segment *segment,
                                struct view *slots)
{
    REGION_SCOPE(scratch);
    FRL_AUTO(plan) *plan = NULL;
    const size_t *slot_of = segment->partition->slot_of;
    struct tensor *tensors = NULL, **inputs = NULL;
    struct output_wish *wishes = NULL;
    int64_t growth = 0;

    FRL_CHECK(segment->kind == SEGMENT_PLANNED, FRL_NOT_READY, "a size depends on data");
    FRL_TRY(REGION_NEW(&scratch, tensors, segment->inputs.count));
    FRL_TRY(REGION_NEW(&scratch, inputs, segment->inputs.count));
    FRL_TRY(REGION_NEW(&scratch, wishes, segment->outputs.count));
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const struct view *type = &slots[slot_of[segment->inputs.items[i].value->id]];

        FRL_CHECK(!segment->inputs.items[i].keyed, FRL_NOT_READY, "a size depends on data");
        FRL_TRY(shape_check(&type->shape));
        tensors[i] = (struct tensor){.view = {type->dtype, type->shape},
                                     .layout = layout_row_major(&type->shape),
                                     .plain = true,
                                     .space = device_space(program->device)};
        inputs[i] = &tensors[i];
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        wishes[i].placement = program->device->accelerator ? PLACE_ON_DEVICE : PLACE_ON_HOST;
    FRL_TRY(plan_for_inputs(program, segment, inputs, wishes, &plan, &growth));
    for (size_t i = 0; i < segment->outputs.count; i++)
        slots[slot_of[segment->outputs.items[i].value->id]] = plan_output_at(plan, i, growth);
    return FRL_OK;
}

frl_status program_infer(const struct program *program, const struct view *inputs,
                         struct view *outputs)
{
    const struct partition *partition = program->partition;
    const struct graph *graph = partition->graph;
    FRL_BUFFER(struct view) *slots = NULL;

    FRL_TRY(MEMORY_NEW(slots, partition->slot_count));
    for (size_t i = 0; i < graph->inputs.count; i++)
        slots[i] = inputs[i];
    for (size_t i = 0; i < partition->segments.count; i++)
        FRL_TRY(infer_segment(program, &partition->segments.items[i], slots));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const struct value *value = graph->outputs.items[i];
        const struct view *type =
            value->constant ? &value->constant->view : &slots[partition->slot_of[value->id]];

        outputs[i] = (struct view){type->dtype, type->shape};
    }
    return FRL_OK;
}
