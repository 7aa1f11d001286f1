/* Lowering: which back end runs each node, and where each constant ends up. */
#include "base/map.h"
#include "program/program.h"

struct lowerer {
    struct lowering lowering; /* first: back ends hand it back */
    struct program *program;
    struct region *scratch;
    struct map packed; /* struct pack_key -> tensor */
};

struct pack_key {
    const struct constant *constant;
    struct weight_form form;
};

static frl_status pack_once(struct lowering *lowering, const struct constant *constant,
                            const struct weight_form *form, const void **out)
{
    FRL_AUTO(tensor) *plain = NULL;
    FRL_AUTO(tensor) *packed = NULL;
    struct lowerer *lowerer = (struct lowerer *)lowering;
    struct pack_key *key = NULL;

    FRL_TRY(REGION_NEW(lowerer->scratch, key, 1));
    *key = (struct pack_key){constant, *form};
    const struct tensor *earlier = map_get(&lowerer->packed, key, sizeof *key);
    if (earlier) {
        *out = earlier->view.data;
        return FRL_OK;
    }
    FRL_TRY(constant_read(constant, &plain));
    FRL_TRY(form->pack(lowering->backend, form, &plain->view, &packed));
    FRL_TRY(map_put(lowerer->scratch, &lowerer->packed, key, sizeof *key, packed));
    FRL_TRY(LIST_PUSH(lowering->region, lowerer->program->packed_weights, packed));
    *out = FRL_MOVE(packed)->view.data;
    return FRL_OK;
}

static frl_status add_derived(struct lowering *lowering, struct derived_weight **out)
{
    FRL_TRY(REGION_NEW(lowering->region, *out, 1));
    return LIST_PUSH(lowering->region, ((struct lowerer *)lowering)->program->derived_weights,
                     *out);
}

static frl_status keep_on_host(struct constant *constant)
{
    constant->wanted_on_host = true;
    return constant_make_resident(constant);
}

static frl_status keep_on_device(struct constant *constant, struct space *space)
{
    FRL_AUTO(tensor) *plain = NULL;

    if (constant->device_tensor)
        return FRL_OK;
    FRL_TRY(constant_read(constant, &plain));
    return tensor_clone(plain, space, &constant->device_tensor);
}

static frl_status keep_inputs(const struct node *node, const struct claim *claim)
{
    struct space *space = claim->backend ? claim->backend->space : NULL;

    /* A fused node that nothing claimed runs as its body. */
    for (size_t i = 0; i < node->input_count && (claim->backend || !node->body.first); i++) {
        struct constant *constant = node->inputs[i] ? node->inputs[i]->constant : NULL;

        if (!constant || op_mask_has(claim->kernel.packed_inputs | node->op->shape_inputs, i))
            continue;
        if (space && !op_mask_has(node->op->value_inputs, i) && constant->view.dtype != FRL_STRING)
            FRL_TRY(keep_on_device(constant, space));
        else
            FRL_TRY(keep_on_host(constant));
    }
    return FRL_OK;
}

static frl_status offer(struct lowerer *lowerer, const struct backend *backend,
                        const struct node *node, struct claim *claim)
{
    struct kernel kernel = {0};

    if (!backend || claim->backend)
        return FRL_OK;
    lowerer->lowering.backend = backend;
    FRL_TRY(backend->lower(&lowerer->lowering, node, &kernel));
    if (kernel.plan)
        *claim = (struct claim){backend, kernel};
    return FRL_OK;
}

static frl_status lower_node(struct lowerer *lowerer, const struct routine *routine,
                             const struct node *node)
{
    const struct program *program = lowerer->program;
    struct claim *claim = &program->claims[node->id];
    bool runs_as_step = node->op->shape && !program->options.reference;

    for (size_t i = 0; i < node->output_count; i++)
        runs_as_step &= !routine->needed_by_shapes[node->outputs[i]->id];
    if (runs_as_step) {
        FRL_TRY(offer(lowerer, program->device->accelerator, node, claim));
        FRL_TRY(offer(lowerer, program->device->cpu, node, claim));
    }
    FRL_TRY(keep_inputs(node, claim));
    NODE_LIST_FOR_EACH (member, node->body)
        FRL_TRY(lower_node(lowerer, routine, member));
    return FRL_OK;
}

static frl_status lower_routine(struct lowerer *lowerer, const struct routine *routine)
{
    const struct graph *graph = routine->graph;

    NODE_LIST_FOR_EACH (node, graph->nodes)
        FRL_TRY(lower_node(lowerer, routine, node), "%s", node_format(node).text);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        if (graph->outputs.items[i]->constant)
            FRL_TRY(keep_on_host(graph->outputs.items[i]->constant));
    }
    for (size_t i = 0; i < routine->stages.count; i++) {
        for (size_t j = 0; j < MAX_SUBGRAPHS && routine->stages.items[i].subroutines[j]; j++)
            FRL_TRY(lower_routine(lowerer, routine->stages.items[i].subroutines[j]));
    }
    return FRL_OK;
}

frl_status program_lower(struct program *program)
{
    REGION_SCOPE(scratch);
    struct module *module = program->module;
    struct lowerer lowerer = {
        .lowering = {.precision = program->options.precision,
                     .region = &module->region,
                     .pack = pack_once,
                     .add_derived = add_derived},
        .program = program,
        .scratch = &scratch,
    };

    FRL_TRY(REGION_NEW(&module->region, program->claims, module->node_count));
    FRL_TRY(lower_routine(&lowerer, program->routine));
    for (struct constant *constant = module->constants; constant; constant = constant->next) {
        if (!constant->wanted_on_host && shape_count(&constant->view.shape) > SMALL_CONSTANT)
            constant_evict(constant);
    }
    return FRL_OK;
}
