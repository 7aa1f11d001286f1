/* Describing modules, and checking against descriptions. */
#include "api/description.h"

#include <string.h>

#include "base/sync.h"
#include "base/text.h"

/* Under the lock, so that a fork never copies a store that is half changed. */
static frl_status intern(struct description_store *store, const void *bytes, size_t length,
                         void *pointer_address)
{
    BUDGET_SCOPE(NULL); /* a device that is short of memory would take other locks */
    LOCK_SCOPE(store);
    char *copy = map_get(&store->pieces, bytes, length);

    if (!copy) {
        FRL_TRY(REGION_NEW(&store->region, copy, length));
        memcpy(copy, bytes, length);
        FRL_TRY(map_put(&store->region, &store->pieces, copy, length, copy));
    }
    memcpy(pointer_address, &copy, sizeof copy);
    return FRL_OK;
}

static frl_status intern_text(struct description_store *store, const char *text, const char **out)
{
    return intern(store, text, strlen(text) + 1, out);
}

/* Field by field into zeroed memory: the bytes, padding included, are what is compared. */
static frl_status intern_ports(struct description_store *store, struct port_list ports,
                               struct port_list *out)
{
    FRL_BUFFER(struct port) *copies = NULL;

    FRL_TRY(MEMORY_NEW(copies, ports.count));
    for (size_t i = 0; i < ports.count; i++) {
        const struct port *port = &ports.items[i];
        struct port *copy = &copies[i];

        FRL_TRY(intern_text(store, port->name, &copy->name));
        copy->kind = port->kind;
        copy->dtype = port->dtype;
        copy->key_dtype = port->key_dtype;
        copy->optional = port->optional;
        copy->ranked = port->ranked;
        copy->is_advisory = port->is_advisory;
        copy->shape.rank = port->shape.rank;
        for (int axis = 0; axis < port->shape.rank; axis++) {
            copy->shape.dims[axis] = port->shape.dims[axis];
            FRL_TRY(intern_text(store, port->dim_names[axis], &copy->dim_names[axis]));
        }
    }
    out->count = ports.count;
    return intern(store, copies, ports.count * sizeof *copies, &out->items);
}

static frl_status intern_metadata(struct description_store *store, const struct metadata *metadata,
                                  struct metadata *out)
{
    FRL_BUFFER(struct property) *copies = NULL;
    size_t count = metadata->properties.count;

    FRL_TRY(MEMORY_NEW(copies, count));
    for (size_t i = 0; i < count; i++) {
        struct property *copy = &copies[i];

        *copy = metadata->properties.items[i];
        FRL_TRY(intern(store, copy->key.data, copy->key.length + 1, &copy->key.data));
        FRL_TRY(intern(store, copy->value.data, copy->value.length + 1, &copy->value.data));
    }
    out->version = metadata->version;
    out->format = metadata->format;
    out->properties.count = count;
    FRL_TRY(intern(store, copies, count * sizeof *copies, &out->properties.items));
    FRL_TRY(intern_text(store, metadata->producer, &out->producer));
    FRL_TRY(intern_text(store, metadata->graph_name, &out->graph_name));
    FRL_TRY(intern_text(store, metadata->domain, &out->domain));
    FRL_TRY(intern_text(store, metadata->graph_description, &out->graph_description));
    return intern_text(store, metadata->description, &out->description);
}

frl_status description_make(struct description_store *store, const struct module *module,
                            const struct description **out)
{
    REGION_SCOPE(scratch);
    const struct graph *graph = module->graph;
    struct description description = {.weight_bytes = module->weight_bytes, .opset = module->opset};
    struct census *census = &description.census;

    FRL_TRY(census_take(module, &scratch, census));
    for (size_t i = 0; i < census->count; i++)
        FRL_TRY(intern_text(store, census->entries[i].name, &census->entries[i].name));
    FRL_TRY(
        intern(store, census->entries, census->count * sizeof *census->entries, &census->entries));
    FRL_TRY(intern_ports(store,
                         (struct port_list){graph->input_ports.items, graph->input_ports.count},
                         &description.inputs));
    FRL_TRY(intern_ports(store,
                         (struct port_list){graph->output_ports.items, graph->output_ports.count},
                         &description.outputs));
    FRL_TRY(intern_ports(store, (struct port_list){module->defaults.items, module->defaults.count},
                         &description.defaults));
    FRL_TRY(intern_metadata(store, &module->metadata, &description.metadata));
    return intern(store, &description, sizeof description, out);
}

frl_status description_update_outputs(struct description_store *store, const struct graph *graph,
                                      const struct description **description)
{
    struct description updated;

    memcpy(&updated, *description, sizeof updated);
    FRL_TRY(intern_ports(store,
                         (struct port_list){graph->output_ports.items, graph->output_ports.count},
                         &updated.outputs));
    return intern(store, &updated, sizeof updated, description);
}

struct port_text {
    char text[320];
};

static struct port_text port_format(const struct port *port)
{
    struct port_text result = {""};

    text_append(result.text, sizeof result.text, "%s%s%s",
                kind_format(port->kind, port->key_dtype).text,
                port->dtype ? frl_dtype_name(port->dtype) : "any type", port->ranked ? " [" : "");
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const char *name = *port->dim_names[axis] ? port->dim_names[axis] : "?";

        if (port->shape.dims[axis] >= 0)
            text_append(result.text, sizeof result.text, "%s%" PRId64, axis ? "," : "",
                        port->shape.dims[axis]);
        else
            text_append(result.text, sizeof result.text, "%s%.24s", axis ? "," : "", name);
    }
    text_append(result.text, sizeof result.text, "%s", port->ranked ? "]" : "");
    return result;
}

frl_status port_find(struct port_list ports, const char *role, const char *name, size_t *out)
{
    char names[ERROR_CAPACITY / 2] = "";

    for (size_t i = 0; i < ports.count; i++) {
        if (strcmp(ports.items[i].name, name) == 0) {
            *out = i;
            return FRL_OK;
        }
    }
    for (size_t i = 0; i < ports.count; i++)
        text_append(names, sizeof names, "%s\"%s\"", i ? ", " : "", ports.items[i].name);
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "the model has no %s \"%.200s\". It has %s", role, name,
                    ports.count ? names : "none");
}

static frl_status conform_ports(struct port_list first, const char *role, struct port *ports,
                                struct value **values, size_t count)
{
    for (size_t i = 0; i < first.count; i++) {
        const struct port *old = &first.items[i];
        size_t at = i;

        while (at < count && strcmp(ports[at].name, old->name) != 0)
            at++;
        FRL_CHECK(at < count, FRL_BAD_MODEL, "the new version has no %s \"%s\"", role, old->name);
        struct port port = ports[at];
        struct value *value = values[at];

        FRL_CHECK(port.dtype == old->dtype && port.kind == old->kind &&
                      port.key_dtype == old->key_dtype,
                  FRL_BAD_MODEL, "the %s \"%s\" was %s, and is now %s", role, old->name,
                  port_format(old).text, port_format(&port).text);
        ports[at] = ports[i];
        values[at] = values[i];
        ports[i] = port;
        values[i] = value;
    }
    FRL_CHECK(count == first.count, FRL_BAD_MODEL, "the new version adds the %s \"%s\"", role,
              ports[first.count].name);
    return FRL_OK;
}

frl_status description_conform(const struct description *first, struct graph *graph)
{
    FRL_TRY(conform_ports(first->inputs, "input", graph->input_ports.items, graph->inputs.items,
                          graph->inputs.count));
    return conform_ports(first->outputs, "output", graph->output_ports.items, graph->outputs.items,
                         graph->outputs.count);
}

static bool shape_fits(const struct port *port, const struct shape *shape)
{
    if (!port->ranked || port->shape.rank != shape->rank)
        return !port->ranked;
    for (int axis = 0; axis < shape->rank && !port->is_advisory; axis++) {
        if (port->shape.dims[axis] >= 0 && port->shape.dims[axis] != shape->dims[axis])
            return false;
    }
    return true;
}

static const char *shape_hint(const struct port *port, const struct shape *shape)
{
    const int64_t *dims = shape->dims;

    if (shape_fits(port, shape))
        return "";
    if (shape->rank == 4 &&
        shape_fits(port, &(struct shape){4, {dims[0], dims[3], dims[1], dims[2]}}))
        return ". Is it channels-last?";
    if (shape->rank == 4 &&
        shape_fits(port, &(struct shape){4, {dims[0], dims[2], dims[3], dims[1]}}))
        return ". Is it channels-first?";
    return shape->rank + 1 == port->shape.rank ? ". Is the batch dimension missing?" : "";
}

frl_status port_check_input(const struct port *port, const struct tensor *tensor)
{
    bool dense = tensor_is_dense(tensor);
    bool fits = (port->dtype == FRL_UNDEFINED || tensor->view.dtype == port->dtype) &&
                (dense ? kind_is_dense(port->kind) && shape_fits(port, &tensor->view.shape)
                       : tensor->kind == port->kind && tensor_key_dtype(tensor) == port->key_dtype);

    FRL_CHECK(tensor->kind == FRL_KIND_ABSENT ? port->optional : fits, FRL_INVALID_ARGUMENT,
              "input \"%s\": expected %s, got %s%s", port->name, port_format(port).text,
              tensor_format(tensor).text, dense ? shape_hint(port, &tensor->view.shape) : "");
    return FRL_OK;
}
