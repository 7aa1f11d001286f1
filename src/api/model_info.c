/* The public questions about a model. */
#include <stdio.h>

#include "api/model.h"
#include "base/sized.h"

/* A pinned model, with its current description. */
struct current {
    struct model *model;
    const struct description *description;
    uint64_t version;
    size_t file_count;
};

static void current_leave(struct current *current)
{
    handle_unpin(current->model);
}

#define CURRENT(name) __attribute__((cleanup(current_leave))) struct current name = {0}

static frl_status current_enter(frl_model handle, struct current *current)
{
    FRL_TRY(handle_pin(&model_kind, handle.id, &current->model));
    LOCK_SCOPE(current->model);
    current->description = current->model->program->description;
    current->version = current->model->program->version;
    current->file_count = current->model->program->module->paths.count;
    return FRL_OK;
}

frl_status frl_model_get_info(frl_model model, frl_model_info *out)
{
    CURRENT(current);

    FRL_TRY(current_enter(model, &current));
    const struct description *description = current.description;
    frl_model_info info = {
        .version = current.version,
        .input_count = description->inputs.count,
        .output_count = description->outputs.count,
        .operator_count = description->census.count,
        .node_count = description->census.node_count,
        .weight_bytes = description->weight_bytes,
        .opset = description->opset,
        .producer = description->metadata.producer,
        .graph_name = description->metadata.graph_name,
        .domain = description->metadata.domain,
        .description = description->metadata.description,
        .declared_version = description->metadata.version,
        .property_count = description->metadata.properties.count,
        .format = description->metadata.format,
        .file_count = current.file_count,
        .graph_description = description->metadata.graph_description,
        .default_count = description->defaults.count,
    };
    return sized_write(&info, sizeof info, out);
}

static frl_status check_index(size_t index, size_t count, const char *what)
{
    FRL_CHECK(index < count, FRL_INVALID_ARGUMENT, "there is no %s %zu: the model has %zu", what,
              index, count);
    return FRL_OK;
}

frl_status frl_model_get_file(frl_model handle, size_t index, char *path, size_t capacity)
{
    FRL_PINNED(model) *model = NULL;

    FRL_REQUIRE(path);
    FRL_TRY(handle_pin(&model_kind, handle.id, &model));
    FRL_AUTO(program) *program = model_program(model);

    FRL_TRY(check_index(index, program->module->paths.count, "file"));
    FRL_CHECK((size_t)snprintf(path, capacity, "%s", program->module->paths.items[index]) <
                  capacity,
              FRL_INVALID_ARGUMENT, "the path does not fit in %zu bytes", capacity);
    return FRL_OK;
}

frl_status frl_model_get_property(frl_model model, size_t index, frl_string *key, frl_string *value)
{
    CURRENT(current);

    FRL_REQUIRE(key);
    FRL_REQUIRE(value);
    FRL_TRY(current_enter(model, &current));
    const struct metadata *metadata = &current.description->metadata;
    FRL_TRY(check_index(index, metadata->properties.count, "property"));
    *key = metadata->properties.items[index].key;
    *value = metadata->properties.items[index].value;
    return FRL_OK;
}

static frl_status describe_port(struct port_list ports, const char *role, size_t index,
                                frl_value_info *out)
{
    FRL_TRY(check_index(index, ports.count, role));
    const struct port *port = &ports.items[index];
    frl_value_info info = {
        .name = port->name,
        .kind = port->kind,
        .dtype = port->dtype,
        .rank = port->ranked ? port->shape.rank : -1,
        .shape = port->shape.dims,
        .dim_names = port->dim_names,
        .optional = port->optional,
        .key_dtype = port->key_dtype,
    };
    return sized_write(&info, sizeof info, out);
}

frl_status frl_model_get_input(frl_model model, size_t index, frl_value_info *out)
{
    CURRENT(current);

    FRL_TRY(current_enter(model, &current));
    return describe_port(current.description->inputs, "input", index, out);
}

frl_status frl_model_get_output(frl_model model, size_t index, frl_value_info *out)
{
    CURRENT(current);

    FRL_TRY(current_enter(model, &current));
    return describe_port(current.description->outputs, "output", index, out);
}

frl_status frl_model_get_default(frl_model model, size_t index, frl_value_info *out)
{
    CURRENT(current);

    FRL_TRY(current_enter(model, &current));
    return describe_port(current.description->defaults, "default", index, out);
}

frl_status frl_model_find_input(frl_model model, const char *name, size_t *out)
{
    CURRENT(current);

    FRL_REQUIRE(name);
    FRL_REQUIRE(out);
    FRL_TRY(current_enter(model, &current));
    return port_find(current.description->inputs, "input", name, out);
}

frl_status frl_model_find_output(frl_model model, const char *name, size_t *out)
{
    CURRENT(current);

    FRL_REQUIRE(name);
    FRL_REQUIRE(out);
    FRL_TRY(current_enter(model, &current));
    return port_find(current.description->outputs, "output", name, out);
}

frl_status frl_model_get_operator(frl_model model, size_t index, frl_operator_info *out)
{
    CURRENT(current);

    FRL_TRY(current_enter(model, &current));
    FRL_TRY(check_index(index, current.description->census.count, "operator"));
    const struct census_entry *entry = &current.description->census.entries[index];
    frl_operator_info info = {
        .name = entry->name, .count = entry->count, .supported = entry->unsupported == 0};
    return sized_write(&info, sizeof info, out);
}
