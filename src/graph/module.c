/* Modules: the owners of graphs, constants and open files. */
#include <string.h>

#include "graph/graph.h"

static void module_destroy(struct object *object)
{
    struct module *module = (struct module *)object;

    module_close_sources(module);
    for (struct constant *constant = module->constants; constant; constant = constant->next) {
        object_drop(constant->tensor);
        object_drop(constant->device_tensor);
    }
    region_free(&module->region);
    memory_free(module);
}

frl_status module_create(struct module **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    object_init(&(*out)->object, module_destroy);
    (*out)->metadata = (struct metadata){.producer = "",
                                         .graph_name = "",
                                         .domain = "",
                                         .description = "",
                                         .format = "onnx",
                                         .graph_description = ""};
    return FRL_OK;
}

frl_status module_add_graph(struct module *module, struct graph **out)
{
    FRL_TRY(REGION_NEW(&module->region, *out, 1));
    (*out)->module = module;
    module->graph_count++;
    return FRL_OK;
}

frl_status module_add_constant(struct module *module, frl_dtype dtype, const struct shape *shape,
                               struct constant **out)
{
    FRL_TRY(REGION_NEW(&module->region, *out, 1));
    (*out)->view = (struct view){dtype, *shape, NULL};
    (*out)->next = module->constants;
    module->constants = *out;
    return FRL_OK;
}

frl_status module_add_tensor(struct module *module, struct tensor *tensor, struct constant **out)
{
    FRL_TRY(module_add_constant(module, tensor->view.dtype, &tensor->view.shape, out));
    (*out)->tensor = object_retain(tensor);
    return constant_make_resident(*out);
}

const struct port *module_find_default(const struct module *module, const char *name)
{
    for (size_t i = 0; i < module->defaults.count; i++) {
        if (strcmp(module->defaults.items[i].name, name) == 0)
            return &module->defaults.items[i];
    }
    return NULL;
}

frl_status module_keep_source(struct module *module, struct source *source)
{
    const size_t most_open = 8;
    const char *path = NULL;

    if (module->sources.count >= most_open)
        source_rest(source);
    if (source->is_file) {
        FRL_TRY(region_string(&module->region, source->name, strlen(source->name), &path));
        FRL_TRY(LIST_PUSH(&module->region, module->paths, path));
    }
    FRL_TRY(LIST_PUSH(&module->region, module->sources, source));
    object_retain(source);
    return FRL_OK;
}

frl_status module_check_sources(const struct module *module)
{
    for (size_t i = 0; i < module->sources.count; i++)
        FRL_TRY(source_check_unchanged(module->sources.items[i]));
    return FRL_OK;
}

void module_close_sources(struct module *module)
{
    for (struct constant *constant = module->constants; constant; constant = constant->next) {
        constant->source = NULL;
        constant->derive = NULL;
    }
    while (module->sources.count > 0)
        object_drop(module->sources.items[--module->sources.count]);
}
