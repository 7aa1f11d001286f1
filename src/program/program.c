/* The way from a module to a program. */
#include "program/program.h"

#include "base/threads/float_state.h"
#include "base/threads/load_pool.h"
#include "ops/inference/inference.h"
#include "passes/passes.h"
#include "program/branches.h"
#include "program/plan_cache.h"

/* In bytes: fewer are packed before the threads have started. */
enum {
    LEAST_SHARED_WEIGHTS = 4 << 20
};

static void program_destroy(struct object *object)
{
    struct program *program = (struct program *)object;

    program_trim(program);
    for (size_t i = 0; i < program->packed_weights.count; i++)
        object_drop(program->packed_weights.items[i]);
    for (size_t i = 0; i < program->derived_weights.count; i++)
        object_drop(program->derived_weights.items[i]->tensor);
    object_drop(program->reference);
    object_drop(program->module);
    object_drop(program->device);
    memory_free(program);
}

void program_trim(const struct program *program)
{
    for (size_t i = 0; i < program->caches.count; i++)
        plan_cache_clear(program->caches.items[i]);
}

static frl_status add_caches(struct program *program, const struct partition *partition)
{
    struct region *region = &program->module->region;

    for (size_t i = 0; partition && i < partition->segments.count; i++) {
        struct segment *segment = &partition->segments.items[i];

        for (size_t j = 0; j < MAX_SUBGRAPHS; j++)
            FRL_TRY(add_caches(program, segment->subpartitions[j]));
        if (segment->kind != SEGMENT_PLANNED)
            continue;
        segment->number = program->caches.count;
        FRL_TRY(plan_cache_create(region, program->options.plan_cache_size, &segment->plans));
        FRL_TRY(LIST_PUSH(region, program->caches, segment->plans));
    }
    return FRL_OK;
}

static frl_status compile(struct program *program, struct pool *helpers)
{
    FLOAT_STATE_SCOPE;
    SPARE_BLOCKS_SCOPE;
    LOAD_POOL_SCOPE(helpers);
    struct partition *partition = NULL;

    if (helpers)
        FRL_TRY(pool_start(helpers));
    if (program->options.checkable)
        FRL_TRY(inventory_take(program->module, &program->inventory));
    FRL_TRY(passes_run(
        program->module,
        (struct pass_options){!program->options.reference && !program->options.describe_only,
                              !program->device->accelerator, device_may_claim, program->device}));
    if (program->options.validate)
        FRL_TRY(graph_validate(program->module->graph));
    if (program->options.describe_only)
        return FRL_OK;
    if (program->options.infer_outputs)
        FRL_TRY(graph_infer_outputs(program->module->graph));
    if (!program->options.reference)
        FRL_TRY(graph_inline_branches(program->module->graph));
    FRL_TRY(partition_build(program->module->graph, &partition));
    program->partition = partition;
    FRL_TRY(add_caches(program, partition));
    return program_lower(program);
}

frl_status program_create(struct device *device, struct module *module,
                          const frl_model_options *options, bool may_use_threads,
                          struct program **out)
{
    static _Atomic uint64_t last_serial;
    FRL_AUTO(program) *program = NULL;

    FRL_TRY(MEMORY_NEW(program, 1));
    object_init(&program->object, program_destroy);
    program->serial = ++last_serial;
    program->device = object_retain(device);
    program->module = object_retain(module);
    program->options = *options;
    const bool shares = may_use_threads && module->weight_bytes >= LEAST_SHARED_WEIGHTS;
    frl_status status = options->describe_only && !options->validate
                            ? FRL_OK
                            : compile(program, shares ? device->pool : NULL);
    /* A file that changed under the load explains whatever else went wrong. */
    FRL_TRY(module_check_sources(module));
    FRL_TRY(status, "%s", module->sources.count ? module->sources.items[0]->name : "compiling");
    module_close_sources(module);
    *out = FRL_MOVE(program);
    return FRL_OK;
}

frl_status program_add_reference(struct program *program, struct module *module)
{
    const frl_model_options options = {.reference = true, .checkable = true};

    module->runs_node_by_node = true;
    FRL_TRY(program_create(program->device, module, &options, false, &program->reference));
    return inventories_pair(&program->inventory, program->module, &program->reference->inventory,
                            module);
}
