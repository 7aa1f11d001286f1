/* Loading and reloading models. */
#include "api/model.h"

#include <string.h>

#include "base/sized.h"

const struct handle_kind model_kind = {.name = "model", .tag = TAG_MODEL};

static void clear_parked(struct model *model)
{
    for (size_t i = 0; i < CPU_PLACES; i++)
        object_drop(atomic_exchange(&model->parked[i].program, NULL));
}

static void model_destroy(struct object *object)
{
    struct model *model = (struct model *)object;

    clear_parked(model);
    object_drop(model->program);
    for (size_t i = 0; i < model->replacements.count; i++)
        object_drop(model->replacements.items[i].tensor);
    /* A load that failed leaves the contexts to its caller. */
    for (size_t i = 0; model->has_loaded && i < model->operators.all.count; i++) {
        const frl_operator *each = &model->operators.all.items[i];

        if (each->release)
            each->release(each->context);
    }
    region_free(&model->descriptions.region);
    object_drop(model->device);
    memory_free(model);
}

struct program *model_program(struct model *model)
{
    LOCK_SCOPE(model);

    return object_retain(model->program);
}

struct program *model_unpark(struct model *model)
{
    struct program *parked = atomic_exchange(&model->parked[cpu_place()].program, NULL);

    if (parked && parked == model->program)
        return parked;
    object_drop(parked);
    return model_program(model);
}

void model_park(struct model *model, struct program *program)
{
    struct program *_Atomic *place = &model->parked[cpu_place()].program;

    object_drop(atomic_exchange(place, program));
    /* Either this sees a reload, or the reload sees what was parked. */
    if (model->program != program)
        object_drop(atomic_exchange(place, NULL));
}

/* Returns the old program, for the caller to drop outside the lock. */
static struct program *publish(struct model *model, struct program *next)
{
    LOCK_SCOPE(model);
    struct program *previous = model->program;

    next->version = previous ? previous->version + 1 : 1;
    model->program = next;
    return previous;
}

frl_status model_read(const struct model *model, const frl_model_parts *parts, struct module **out)
{
    REGION_SCOPE(scratch);
    FRL_AUTO(source) *graph = NULL;
    FRL_AUTO(source) *weights = NULL;
    struct model_file file = {.folder = parts->graph_path ? "." : model->options.data_folder,
                              .overridable = model->options.overridable,
                              .overridable_count = model->options.overridable_count};

    FRL_CHECK(!parts->graph_path != !parts->graph, FRL_INVALID_ARGUMENT,
              "the graph must be given once: by its path, or in memory");
    FRL_CHECK(!parts->weights_path || !parts->weights, FRL_INVALID_ARGUMENT,
              "the weights are given both by a path and in memory");
    FRL_TRY(parts->graph_path
                ? format_open(parts->graph_path, &graph)
                : source_wrap("the model in memory", parts->graph, parts->graph_size, &graph));
    if (parts->weights_path)
        FRL_TRY(source_open(parts->weights_path, &weights));
    if (parts->weights)
        FRL_TRY(source_wrap("the model in memory", parts->weights, parts->weights_size, &weights));
    const char *slash = parts->graph_path ? strrchr(graph->name, '/') : NULL;

    if (slash)
        FRL_TRY(region_string(&scratch, graph->name, (size_t)max64(slash - graph->name, 1),
                              &file.folder));
    file.source = graph;
    file.weights = weights;
    file.replacements = &model->replacements;
    if (model->replacements.count > 0)
        FRL_TRY(REGION_NEW(&scratch, file.is_replaced, model->replacements.count));
    file.operators = &model->operators;
    FRL_TRY(format_read(&file, out));
    for (size_t i = 0; i < model->options.inner_value_count; i++)
        FRL_TRY(graph_expose((*out)->graph, model->options.inner_values[i]), "%s", graph->name);
    FRL_TRY(custom_bind(&model->operators, (*out)->graph), "%s", graph->name);
    return FRL_OK;
}

frl_status model_adopt(struct model *model, struct module *module, struct module *reference)
{
    FRL_AUTO(program) *next = NULL;
    const struct description *description = NULL;

    if (model->first_description)
        FRL_TRY(description_conform(model->first_description, module->graph), "%s",
                module->sources.items[0]->name);
    if (model->first_description && reference)
        FRL_TRY(description_conform(model->first_description, reference->graph));
    FRL_TRY(description_make(&model->descriptions, module, &description));
    /* A reload leaves the threads to the runs that go on meanwhile. */
    FRL_TRY(
        program_create(model->device, module, &model->options, !model->first_description, &next));
    if (reference)
        FRL_TRY(program_add_reference(next, reference));
    next->description = description;
    if (model->options.infer_outputs)
        FRL_TRY(
            description_update_outputs(&model->descriptions, module->graph, &next->description));
    /* As declared, since that is what later versions are compared with. */
    if (!model->first_description)
        model->first_description = description;
    object_drop(publish(model, FRL_MOVE(next)));
    clear_parked(model);
    return FRL_OK;
}

/* Runs in flight finish on the old program; on failure it stays. */
static frl_status load_version(struct model *model, const frl_model_parts *given)
{
    BUDGET_SCOPE(model->device->budget);
    MUTEX_SCOPE(&model->reloading);
    FRL_AUTO(module) *module = NULL;
    FRL_AUTO(module) *reference = NULL;
    frl_model_parts parts;

    FRL_TRY(sized_read(given, &parts, sizeof parts));
    FRL_TRY(model_read(model, &parts, &module));
    if (model->options.checkable)
        FRL_TRY(model_read(model, &parts, &reference));
    return model_adopt(model, module, reference);
}

frl_status model_create(frl_device device, const frl_model_options *options, struct model **out)
{
    FRL_AUTO(model) *model = NULL;

    FRL_TRY(MEMORY_NEW(model, 1));
    object_init(&model->object, model_destroy);
    FRL_TRY(device_retain(device, &model->device));
    FRL_TRY(model_keep_options(model, options));
    *out = FRL_MOVE(model);
    return FRL_OK;
}

frl_status frl_model_load_parts(frl_device device, const frl_model_parts *parts,
                                const frl_model_options *options, frl_model *out)
{
    FRL_AUTO(model) *model = NULL;

    FRL_REQUIRE(parts);
    FRL_REQUIRE(out);
    FRL_TRY(model_create(device, options, &model));
    FRL_TRY(load_version(model, parts));
    FRL_TRY(handle_create(&model_kind, model, &out->id));
    model->has_loaded = true;
    return FRL_OK;
}

frl_status frl_model_load(frl_device device, const char *path, const frl_model_options *options,
                          frl_model *out)
{
    const frl_model_parts parts = {sizeof parts, .graph_path = path};

    FRL_REQUIRE(path);
    return frl_model_load_parts(device, &parts, options, out);
}

frl_status frl_model_load_memory(frl_device device, const void *data, size_t size,
                                 const frl_model_options *options, frl_model *out)
{
    const frl_model_parts parts = {sizeof parts, .graph = data, .graph_size = size};

    FRL_REQUIRE(data);
    return frl_model_load_parts(device, &parts, options, out);
}

frl_status frl_model_reload_parts(frl_model handle, const frl_model_parts *parts)
{
    FRL_PINNED(model) *model = NULL;

    FRL_REQUIRE(parts);
    FRL_TRY(handle_pin(&model_kind, handle.id, &model));
    FRL_TRY(load_version(model, parts), "the reload failed, and the old version serves on");
    return FRL_OK;
}

frl_status frl_model_reload(frl_model model, const char *path)
{
    const frl_model_parts parts = {sizeof parts, .graph_path = path};

    FRL_REQUIRE(path);
    return frl_model_reload_parts(model, &parts);
}

frl_status frl_model_reload_memory(frl_model model, const void *data, size_t size)
{
    const frl_model_parts parts = {sizeof parts, .graph = data, .graph_size = size};

    FRL_REQUIRE(data);
    return frl_model_reload_parts(model, &parts);
}

frl_status frl_model_release(frl_model model)
{
    return handle_release(&model_kind, model.id);
}
