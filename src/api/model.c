/* Loading and reloading models. */
#include "api/model.h"

#include <string.h>

#include "api/tensor_handle.h"
#include "base/sized.h"

enum {
    DEFAULT_PLAN_CACHE = 32,
    LARGEST_PLAN_CACHE = 1 << 16
};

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
                              .overridden = model->options.overridden,
                              .overridden_count = model->options.overridden_count};

    FRL_CHECK(!parts->graph_path != !parts->graph, FRL_INVALID_ARGUMENT,
              "the graph must be given once: by its path, or in memory");
    FRL_CHECK(!parts->weights_path || !parts->weights, FRL_INVALID_ARGUMENT,
              "the weights are given both by a path and in memory");
    FRL_TRY(parts->graph_path ? format_open(parts->graph_path, &graph)
                              : source_wrap(parts->graph, parts->graph_size, &graph));
    if (parts->weights_path)
        FRL_TRY(source_open(parts->weights_path, &weights));
    if (parts->weights)
        FRL_TRY(source_wrap(parts->weights, parts->weights_size, &weights));
    const char *slash = parts->graph_path ? strrchr(graph->name, '/') : NULL;

    if (slash)
        FRL_TRY(region_string(&scratch, graph->name, (size_t)max64(slash - graph->name, 1),
                              &file.folder));
    file.source = graph;
    file.weights = weights;
    file.replacements = &model->replacements;
    if (model->replacements.count > 0)
        FRL_TRY(REGION_NEW(&scratch, file.is_replaced, model->replacements.count));
    return format_read(&file, out);
}

frl_status model_adopt(struct model *model, struct module *module)
{
    FRL_AUTO(program) *next = NULL;
    const struct description *description = NULL;

    if (model->first_description)
        FRL_TRY(description_conform(model->first_description, module->graph), "%s",
                module->sources.items[0]->name);
    FRL_TRY(description_make(&model->descriptions, module, &description));
    /* A reload leaves the threads to the runs that go on meanwhile. */
    FRL_TRY(
        program_create(model->device, module, &model->options, !model->first_description, &next));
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
    TURN_SCOPE(&model->reloading);
    FRL_AUTO(module) *module = NULL;
    frl_model_parts parts;

    FRL_TRY(sized_read(given, &parts, sizeof parts));
    FRL_TRY(model_read(model, &parts, &module));
    return model_adopt(model, module);
}

static frl_status keep_overridden(struct region *region, frl_model_options *options)
{
    const char **names = NULL;

    if (options->overridden_count == 0)
        return FRL_OK;
    FRL_CHECK(options->overridden, FRL_INVALID_ARGUMENT,
              "`overridden` is NULL, but its count is %zu", options->overridden_count);
    FRL_TRY(REGION_NEW(region, names, options->overridden_count));
    for (size_t i = 0; i < options->overridden_count; i++) {
        const char *name = options->overridden[i];

        FRL_CHECK(name, FRL_INVALID_ARGUMENT, "name %zu of `overridden` is NULL", i);
        FRL_TRY(region_string(region, name, strlen(name), &names[i]));
    }
    options->overridden = names;
    return FRL_OK;
}

static frl_status keep_weight(struct model *model, const frl_weight *weight)
{
    FRL_PINNED(tensor) *given = NULL;
    struct region *region = &model->descriptions.region;
    struct replacements *all = &model->replacements;
    struct replacement *own = &all->items[all->count++];

    FRL_CHECK(weight->name, FRL_INVALID_ARGUMENT, "its name is NULL");
    const size_t length = strlen(weight->name);

    FRL_CHECK(!map_get(&all->by_name, weight->name, length), FRL_INVALID_ARGUMENT,
              "\"%.200s\" is given twice", weight->name);
    FRL_TRY(handle_pin(&tensor_kind, weight->tensor.id, &given));
    FRL_CHECK(tensor_is_dense(given), FRL_INVALID_ARGUMENT, "it must be a tensor, not %s",
              tensor_format(given).text);
    FRL_TRY(tensor_clone(given, NULL, &own->tensor));
    FRL_TRY(region_string(region, weight->name, length, &own->name));
    return map_put(region, &all->by_name, own->name, length, own);
}

static frl_status keep_weights(struct model *model)
{
    BUDGET_SCOPE(model->device->budget);
    const frl_weight *weights = FRL_MOVE(model->options.weights);
    const size_t count = model->options.weight_count;

    if (count == 0)
        return FRL_OK;
    FRL_CHECK(weights, FRL_INVALID_ARGUMENT, "`weights` is NULL, but its count is %zu", count);
    FRL_TRY(REGION_NEW(&model->descriptions.region, model->replacements.items, count));
    for (size_t i = 0; i < count; i++)
        FRL_TRY(keep_weight(model, &weights[i]), "weight %zu of the options", i);
    return FRL_OK;
}

static frl_status adopt_options(struct model *model, const frl_model_options *options)
{
    static const char *const names[] = {"fp32", "tf32", "fp16", "bf16"};
    const struct device *device = model->device;
    const struct backend *backend = device->accelerator ? device->accelerator : device->cpu;
    frl_model_options *own = &model->options;

    FRL_TRY(sized_read(options, own, sizeof *own));
    FRL_CHECK((size_t)own->precision < COUNT_OF(names), FRL_INVALID_ARGUMENT,
              "there is no precision %d", own->precision);
    FRL_CHECK(backend->precisions >> own->precision & 1, FRL_UNSUPPORTED,
              "the device %s has no %s kernels. Use fp32", device->info.name,
              names[own->precision]);
    FRL_CHECK(own->plan_cache_size <= LARGEST_PLAN_CACHE, FRL_INVALID_ARGUMENT,
              "plan_cache_size is above %d", LARGEST_PLAN_CACHE);
    if (own->plan_cache_size == 0)
        own->plan_cache_size = DEFAULT_PLAN_CACHE;
    FRL_CHECK(!own->infer_outputs || !own->describe_only, FRL_INVALID_ARGUMENT,
              "infer_outputs needs the operators, which describe_only leaves unread");
    FRL_TRY(keep_overridden(&model->descriptions.region, own));
    FRL_TRY(keep_weights(model));
    if (!own->data_folder)
        return FRL_OK;
    return region_string(&model->descriptions.region, own->data_folder, strlen(own->data_folder),
                         &own->data_folder);
}

frl_status model_create(frl_device device, const frl_model_options *options, struct model **out)
{
    FRL_AUTO(model) *model = NULL;

    FRL_TRY(MEMORY_NEW(model, 1));
    object_init(&model->object, model_destroy);
    FRL_TRY(device_retain(device, &model->device));
    FRL_TRY(adopt_options(model, options));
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
    return handle_create(&model_kind, model, &out->id);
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
