/* Lowering: which back end runs each node, and where each constant ends up. */
#include "base/containers/map.h"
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
    if (form->pack_constant) {
        FRL_TRY(form->pack_constant(lowering->backend, constant, &packed));
    } else {
        FRL_TRY(
            (lowering->backend->space ? constant_read : constant_read_computed)(constant, &plain));
        FRL_TRY(form->pack(lowering->backend, form, &plain->view, &packed));
    }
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

/* For the first claim. A later one gets its constants from where that keeps them. */
static frl_status keep_inputs(const struct node *node, const struct claim *claim)
{
    struct space *space = claim ? claim->backend->space : NULL;
    const uint32_t unread = (claim ? claim->kernel.packed_inputs : 0) | node->op->shape_inputs;

    /* A fused node that nothing claimed runs as its body. */
    for (size_t i = 0; i < node->input_count && (claim || !node->body.first); i++) {
        struct constant *constant = node->inputs[i] ? node->inputs[i]->constant : NULL;

        if (!constant || op_mask_has(unread, i))
            continue;
        if (space && !op_mask_has(node->op->value_inputs, i) && constant->view.dtype != FRL_STRING)
            FRL_TRY(keep_on_device(constant, space));
        else
            FRL_TRY(keep_on_host(constant));
    }
    return FRL_OK;
}

static bool backend_names(const struct backend *backend, const struct node *node)
{
    for (size_t i = 0; backend && backend->tables[i]; i++) {
        for (const struct lowering_row *row = backend->tables[i]; row->op; row++) {
            if (op_has_name(node->op, row->op, row->is_foreign))
                return true;
        }
    }
    return false;
}

bool device_may_claim(const void *device, const struct node *node)
{
    const struct device *own = device;

    return backend_names(own->accelerator ? own->accelerator : own->cpu, node);
}

/* The end of a node's list; NULL once a claim has packed weights, and so cannot decline. */
typedef struct claim **claim_tail;

static frl_status offer_row(struct lowering *lowering, const struct lowering_row *row,
                            const struct node *node, claim_tail *tail)
{
    struct kernel kernel = {.plan = row->plan,
                            .may_be_empty = row->may_be_empty,
                            .storages = row->storages,
                            .follows_growth = row->follows_growth};
    struct claim *claim = NULL;

    if (row->lower)
        FRL_TRY(row->lower(lowering, node, &kernel));
    if (!kernel.plan)
        return FRL_OK;
    FRL_TRY(REGION_NEW(lowering->region, claim, 1));
    kernel.storages |= lowering->backend->storages;
    *claim = (struct claim){lowering->backend, kernel};
    **tail = claim;
    *tail = kernel.packed_inputs ? NULL : &claim->next;
    return FRL_OK;
}

static frl_status offer(struct lowering *lowering, const struct backend *backend,
                        const struct node *node, claim_tail *tail)
{
    lowering->backend = backend;
    for (size_t i = 0; backend && backend->tables[i]; i++) {
        for (const struct lowering_row *row = backend->tables[i]; *tail && row->op; row++) {
            if (*row->op == '*' || op_has_name(node->op, row->op, row->is_foreign))
                FRL_TRY(offer_row(lowering, row, node, tail));
        }
    }
    return FRL_OK;
}

static frl_status lower_node(struct lowerer *lowerer, const struct partition *partition,
                             const struct node *node)
{
    const struct program *program = lowerer->program;
    const struct device *device = program->device;
    claim_tail tail = &program->claims[node->id];
    bool runs_as_step = node->op->shape && !program->options.reference;

    for (size_t i = 0; i < node->output_count; i++)
        runs_as_step &= !partition->needed_by_shapes[node->outputs[i]->id];
    if (runs_as_step)
        FRL_TRY(offer(&lowerer->lowering, device->accelerator, node, &tail));
    /* A body whose parts the accelerator may take is better than the whole on the CPU. */
    if (runs_as_step && !(device->accelerator && node->body.first && program->claims[node->id]))
        FRL_TRY(offer(&lowerer->lowering, device->cpu, node, &tail));
    FRL_TRY(keep_inputs(node, program->claims[node->id]));
    /* A fusion's shape rule may decline, but an operator's has the last word. */
    if (!tail && node->op->expand)
        return FRL_OK;
    NODE_LIST_FOR_EACH (member, node->body)
        FRL_TRY(lower_node(lowerer, partition, member));
    return FRL_OK;
}

static frl_status lower_partition(struct lowerer *lowerer, const struct partition *partition)
{
    const struct graph *graph = partition->graph;

    NODE_LIST_FOR_EACH (node, graph->nodes)
        FRL_TRY(lower_node(lowerer, partition, node), "%s", node_format(node).text);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        if (graph->outputs.items[i]->constant)
            FRL_TRY(keep_on_host(graph->outputs.items[i]->constant));
    }
    for (size_t i = 0; i < partition->segments.count; i++) {
        for (size_t j = 0; j < MAX_SUBGRAPHS && partition->segments.items[i].subpartitions[j]; j++)
            FRL_TRY(lower_partition(lowerer, partition->segments.items[i].subpartitions[j]));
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
    FRL_TRY(lower_partition(&lowerer, program->partition));
    for (struct constant *constant = module->constants; constant; constant = constant->next) {
        if (!constant->wanted_on_host && shape_count(&constant->view.shape) > SMALL_CONSTANT)
            constant_evict(constant);
    }
    return FRL_OK;
}
