/* Models from formulas, and with them. */
#include "api/formula_models.h"

#include "api/model.h"
#include "base/threads/float_state.h"
#include "run/infer.h"

frl_status model_from_formula(frl_device device, const struct formula *formula, frl_model *out)
{
    FRL_AUTO(model) *model = NULL;
    FRL_AUTO(module) *module = NULL;

    FRL_TRY(model_create(device, NULL, &model));
    BUDGET_SCOPE(model->device->budget);
    FRL_TRY(formula_to_module(formula, &module));
    FRL_TRY(model_adopt(model, module, NULL));
    return handle_create(&model_kind, model, &out->id);
}

static frl_status adapt(struct graph *graph, const struct adapter *adapter)
{
    FRL_CHECK(adapter->index < (adapter->is_output ? graph->outputs.count : graph->inputs.count),
              FRL_IO_ERROR, "the model changed while it was read");
    struct value **place =
        (adapter->is_output ? graph->outputs.items : graph->inputs.items) + adapter->index;
    struct port *port =
        (adapter->is_output ? graph->output_ports.items : graph->input_ports.items) +
        adapter->index;
    struct value *inner = *place;

    *port = (struct port){port->name, FRL_KIND_DENSE, adapter->dtype};
    FRL_TRY(graph_add_value(graph, port->name, place));
    return adapter->is_output ? formula_insert(&adapter->formula, graph, false, &inner, place)
                              : formula_insert(&adapter->formula, graph, true, place, &inner);
}

frl_status model_load_adapted(frl_device device, const frl_model_parts *parts,
                              const struct adapter *adapters, size_t count, frl_model *out)
{
    FRL_AUTO(model) *model = NULL;
    FRL_AUTO(module) *module = NULL;

    FRL_TRY(model_create(device, NULL, &model));
    BUDGET_SCOPE(model->device->budget);
    FRL_TRY(model_read(model, parts, &module));
    for (size_t i = 0; i < count; i++)
        FRL_TRY(adapt(module->graph, &adapters[i]));
    FRL_TRY(model_adopt(model, module, NULL));
    return handle_create(&model_kind, model, &out->id);
}

frl_status model_infer(frl_model model, const struct view *inputs, struct view *outputs)
{
    FRL_PINNED(model) *own = NULL;

    FRL_TRY(handle_pin(&model_kind, model.id, &own));
    BUDGET_SCOPE(own->device->budget);
    FLOAT_STATE_SCOPE;
    FRL_AUTO(program) *program = model_program(own);

    return program_infer(program, inputs, outputs);
}
