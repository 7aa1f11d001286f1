/* A model's inputs and outputs, with the shapes that a compiled model would have had fixed. */
#include <string.h>

#include "compat/acl/base/types.h"
#include "compat/acl/compiler/signature.h"
#include "compat/acl/runtime/tensor_desc.h"

enum {
    LARGEST_TRIAL = 1 << 30
};

static void signature_destroy(struct object *object)
{
    region_free(&((struct signature *)object)->region);
    memory_free(object);
}

frl_status acl_port_set_dims(struct region *region, struct acl_port *port, const int64_t *dims,
                             size_t rank)
{
    FRL_TRY(REGION_NEW(region, port->dims, rank));
    if (rank > 0)
        memcpy(port->dims, dims, rank * sizeof *dims);
    port->rank = rank;
    return FRL_OK;
}

frl_status acl_ports_copy(struct region *region, struct acl_ports ports, struct acl_ports *out)
{
    FRL_TRY(REGION_NEW(region, out->items, ports.count));
    for (out->count = 0; out->count < ports.count; out->count++) {
        const struct acl_port *port = &ports.items[out->count];

        out->items[out->count] = *port;
        FRL_TRY(acl_port_set_dims(region, &out->items[out->count], port->dims, port->rank));
    }
    return FRL_OK;
}

struct acl_port *acl_port_named(struct acl_ports ports, const char *name, size_t length)
{
    for (struct acl_port *port = ports.items; port < ports.items + ports.count; port++) {
        if (strlen(port->name) == length && memcmp(port->name, name, length) == 0)
            return port;
    }
    return NULL;
}

static frl_status read_ports(struct region *region, frl_model model, bool are_inputs,
                             struct acl_ports *ports)
{
    static const int64_t open = -1;

    FRL_TRY(REGION_NEW(region, ports->items, ports->count));
    for (size_t i = 0; i < ports->count; i++) {
        frl_value_info info = FRL_SIZED(frl_value_info);
        struct acl_port *port = &ports->items[i];

        FRL_TRY((are_inputs ? frl_model_get_input : frl_model_get_output)(model, i, &info));
        FRL_CHECK(info.kind == FRL_KIND_DENSE && acl_type_of(info.dtype) != ACL_DT_UNDEFINED,
                  FRL_UNSUPPORTED, "\"%s\" is no tensor that AscendCL can hold", info.name);
        FRL_TRY(region_string(region, info.name, strlen(info.name), &port->name));
        port->dtype = info.dtype;
        FRL_TRY(info.rank < 0 ? acl_port_set_dims(region, port, &open, 1)
                              : acl_port_set_dims(region, port, info.shape, (size_t)info.rank));
    }
    return FRL_OK;
}

frl_status acl_signature_create(frl_model model, struct signature **out)
{
    FRL_AUTO(signature) *signature = NULL;
    frl_model_info info = FRL_SIZED(frl_model_info);

    FRL_TRY(frl_model_get_info(model, &info));
    FRL_TRY(MEMORY_NEW(signature, 1));
    object_init(&signature->object, signature_destroy);
    signature->inputs.count = info.input_count;
    signature->outputs.count = info.output_count;
    FRL_TRY(read_ports(&signature->region, model, true, &signature->inputs));
    FRL_TRY(read_ports(&signature->region, model, false, &signature->outputs));
    *out = FRL_MOVE(signature);
    return FRL_OK;
}

/* Also sets the ports' sizes. SIZE_MAX if one is open. */
static size_t measure(struct acl_ports ports)
{
    size_t total = 0;

    for (struct acl_port *port = ports.items; port < ports.items + ports.count; port++) {
        port->bytes = acl_product(port->dims, port->rank, frl_dtype_size(port->dtype));
        total = __builtin_add_overflow(total, port->bytes, &total) ? SIZE_MAX : total;
    }
    return total;
}

/* Whether a run on zeros would tell nothing of the sizes in other runs. */
static bool has_sizes_from_data(frl_model model)
{
    static const char *const names[] = {"NonZero", "NonMaxSuppression", "Unique", "Compress",
                                        "Loop"};
    frl_operator_info info = FRL_SIZED(frl_operator_info);

    for (size_t i = 0; frl_model_get_operator(model, i, &info) == FRL_OK; i++) {
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            if (strcmp(info.name, names[j]) == 0)
                return true;
        }
    }
    return false;
}

/* `types` are the inputs', and then the outputs'. */
static frl_status run_on_zeros(frl_predictor predictor, const struct preset *ports,
                               frl_tensor *tensors, struct view *types)
{
    const size_t inputs = ports->inputs.count, count = inputs + ports->outputs.count;

    for (size_t i = 0; i < inputs; i++)
        FRL_TRY(frl_tensor_create((frl_device){0}, types[i].dtype, types[i].shape.dims,
                                  (size_t)types[i].shape.rank, &tensors[i]));
    FRL_TRY(frl_predictor_run(predictor, tensors, inputs, tensors + inputs, count - inputs));
    for (size_t i = inputs; i < count; i++) {
        frl_tensor_info info = FRL_SIZED(frl_tensor_info);

        FRL_TRY(frl_tensor_get_info(tensors[i], &info));
        FRL_TRY(shape_from_dims(info.shape, info.rank, &types[i].shape));
    }
    return FRL_OK;
}

/* From the shapes alone, or else by a run on zeros. A model that refuses those keeps its outputs
 * open, and so does an output that comes out empty. If it `is_strict`, the shapes must fit. */
static frl_status learn_outputs(struct region *region, frl_model model, frl_predictor predictor,
                                const struct preset *ports, bool is_strict)
{
    FRL_BUFFER(frl_tensor) *tensors = NULL;
    FRL_BUFFER(struct view) *types = NULL;
    const size_t inputs = ports->inputs.count, count = inputs + ports->outputs.count;
    frl_status status = FRL_OK;

    FRL_TRY(MEMORY_NEW(tensors, count));
    FRL_TRY(MEMORY_NEW(types, count));
    for (size_t i = 0; i < inputs && status == FRL_OK; i++) {
        types[i].dtype = ports->inputs.items[i].dtype;
        status = shape_from_dims(ports->inputs.items[i].dims, ports->inputs.items[i].rank,
                                 &types[i].shape);
    }
    if (status != FRL_OK)
        return FRL_OK;
    status = model_infer(model, types, types + inputs);
    if (status == FRL_INVALID_ARGUMENT && is_strict)
        FRL_TRY(status, "the command's shapes do not fit the model");
    if (status == FRL_NOT_READY && measure(ports->inputs) <= LARGEST_TRIAL &&
        !has_sizes_from_data(model))
        status = run_on_zeros(predictor, ports, tensors, types);
    for (size_t i = 0; i < count; i++)
        frl_tensor_release(tensors[i]);
    for (size_t i = inputs; i < count && status == FRL_OK; i++) {
        if (shape_count(&types[i].shape) > 0)
            FRL_TRY(acl_port_set_dims(region, &ports->outputs.items[i - inputs],
                                      types[i].shape.dims, (size_t)types[i].shape.rank));
    }
    return status == FRL_INVALID_ARGUMENT || status == FRL_NOT_READY ? FRL_OK : status;
}

/* Makes `all` hold for `ports` too: it has the larger sizes, and is open where they differ. */
static void widen(struct acl_ports all, struct acl_ports ports)
{
    for (size_t i = 0; i < ports.count; i++) {
        struct acl_port *port = &all.items[i];
        const struct acl_port *other = &ports.items[i];

        port->bytes = other->bytes > port->bytes ? other->bytes : port->bytes;
        for (size_t axis = 0; axis < port->rank; axis++)
            port->dims[axis] = other->rank == port->rank && other->dims[axis] == port->dims[axis]
                                   ? port->dims[axis]
                                   : -1;
    }
}

static frl_status finish_presets(struct signature *signature, frl_model model,
                                 frl_predictor predictor)
{
    struct region *region = &signature->region;
    struct preset *presets = signature->presets.items;
    struct acl_port *inputs = NULL;
    const size_t fed = signature->inputs.count;

    for (size_t i = 0; i < signature->presets.count; i++) {
        FRL_TRY(acl_ports_copy(region, signature->outputs, &presets[i].outputs));
        FRL_TRY(learn_outputs(region, model, predictor, &presets[i], true));
        measure(presets[i].outputs);
        if (measure(presets[i].inputs) > measure(presets[signature->largest_preset].inputs))
            signature->largest_preset = i;
    }
    signature->latest_preset = signature->largest_preset;
    FRL_TRY(acl_ports_copy(region, presets->outputs, &signature->outputs));
    FRL_TRY(REGION_NEW(region, inputs, fed + 1));
    for (size_t i = 0; i < fed; i++) {
        inputs[i] = signature->inputs.items[i];
        inputs[i].bytes = 0;
    }
    signature->inputs = (struct acl_ports){inputs, fed + 1};
    for (size_t i = 0; i < signature->presets.count; i++) {
        widen(signature->inputs, presets[i].inputs);
        widen(signature->outputs, presets[i].outputs);
    }
    inputs[fed] = (struct acl_port){ACL_DYNAMIC_TENSOR_NAME, FRL_INT64, .bytes = sizeof(int64_t)};
    return acl_port_set_dims(region, &inputs[fed], (int64_t[]){1}, 1);
}

frl_status acl_signature_finish(struct signature *signature, frl_model model,
                                frl_predictor predictor)
{
    bool has_new_shapes = false;

    if (signature->preset_kind)
        return finish_presets(signature, model, predictor);
    for (size_t i = 0; i < signature->inputs.count; i++)
        has_new_shapes |= signature->inputs.items[i].order > 0;
    if (measure(signature->inputs) != SIZE_MAX &&
        (has_new_shapes || measure(signature->outputs) == SIZE_MAX))
        FRL_TRY(learn_outputs(&signature->region, model, predictor,
                              &(struct preset){NULL, signature->inputs, signature->outputs},
                              signature->is_from_command));
    measure(signature->outputs);
    return FRL_OK;
}
