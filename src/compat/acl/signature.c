/* A model's inputs and outputs, with the shapes that a compiled model would have had fixed. */
#include <stdlib.h>
#include <string.h>

#include "compat/acl/layer.h"

enum {
    LARGEST_TRIAL = 1 << 30
};

static void signature_destroy(struct object *object)
{
    region_free(&((struct signature *)object)->region);
    memory_free(object);
}

static frl_status set_dims(struct region *region, struct acl_port *port, const int64_t *dims,
                           size_t rank)
{
    FRL_TRY(REGION_NEW(region, port->dims, rank));
    if (rank > 0)
        memcpy(port->dims, dims, rank * sizeof *dims);
    port->rank = rank;
    return FRL_OK;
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
        FRL_TRY(info.rank < 0 ? set_dims(region, port, &open, 1)
                              : set_dims(region, port, info.shape, (size_t)info.rank));
    }
    return FRL_OK;
}

/* `entry` is "name:1,3,224,224". A name that this model lacks may be another's. */
static frl_status apply_shape(struct signature *signature, const char *entry, size_t length)
{
    const char *colon = memrchr(entry, ':', length);
    int64_t dims[ACL_MAX_DIM_CNT];
    size_t rank = 0;
    char *end = NULL;

    for (const char *at = colon; at && rank < ACL_MAX_DIM_CNT && *at == (rank ? ',' : ':');
         rank++) {
        dims[rank] = strtoll(at + 1, &end, 10);
        end = end == at + 1 || dims[rank] < -1 ? NULL : end + strspn(end, " ");
        at = end;
    }
    FRL_CHECK(
        end == entry + length, FRL_INVALID_ARGUMENT,
        "FERRULE_ACL_SHAPES has \"%.*s\". It takes a list such as \"pixels:1,3,224,224;mask:1,8\"",
        (int)length, entry);
    for (struct acl_port *port = signature->inputs.items;
         port < signature->inputs.items + signature->inputs.count; port++) {
        if (strlen(port->name) == (size_t)(colon - entry) &&
            memcmp(port->name, entry, strlen(port->name)) == 0)
            FRL_TRY(set_dims(&signature->region, port, dims, rank));
    }
    return FRL_OK;
}

static bool are_fixed(struct acl_ports ports, size_t most_bytes)
{
    for (size_t i = 0; i < ports.count; i++) {
        if (acl_port_bytes(&ports.items[i]) > most_bytes)
            return false;
    }
    return true;
}

/* An output that comes out empty is taken to depend on the data, and stays open. */
static frl_status adopt_trial(struct signature *signature, frl_predictor predictor,
                              frl_tensor *tensors)
{
    frl_tensor *outputs = tensors + signature->inputs.count;

    for (size_t i = 0; i < signature->inputs.count; i++) {
        const struct acl_port *port = &signature->inputs.items[i];

        FRL_TRY(
            frl_tensor_create((frl_device){0}, port->dtype, port->dims, port->rank, &tensors[i]));
    }
    FRL_TRY(frl_predictor_run(predictor, tensors, signature->inputs.count, outputs,
                              signature->outputs.count));
    for (size_t i = 0; i < signature->outputs.count; i++) {
        frl_tensor_info info = FRL_SIZED(frl_tensor_info);

        FRL_TRY(frl_tensor_get_info(outputs[i], &info));
        FRL_TRY(info.count ? set_dims(&signature->region, &signature->outputs.items[i], info.shape,
                                      info.rank)
                           : FRL_OK);
    }
    return FRL_OK;
}

/* By a run on zeros. A model that refuses those keeps its outputs open. */
static frl_status learn_outputs(struct signature *signature, frl_predictor predictor)
{
    FRL_BUFFER(frl_tensor) *tensors = NULL;
    const size_t count = signature->inputs.count + signature->outputs.count;

    FRL_TRY(MEMORY_NEW(tensors, count));
    const frl_status status = adopt_trial(signature, predictor, tensors);

    for (size_t i = 0; i < count; i++)
        frl_tensor_release(tensors[i]);
    return status == FRL_INVALID_ARGUMENT ? FRL_OK : status;
}

/* Whether a run on zeros would tell nothing of the sizes in other runs. */
static bool has_sizes_from_data(frl_model model, size_t operator_count)
{
    static const char *const names[] = {"NonZero", "NonMaxSuppression", "Unique", "Compress",
                                        "Loop"};
    frl_operator_info info = FRL_SIZED(frl_operator_info);

    for (size_t i = 0; i < operator_count && frl_model_get_operator(model, i, &info) == FRL_OK;
         i++) {
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            if (strcmp(info.name, names[j]) == 0)
                return true;
        }
    }
    return false;
}

frl_status acl_signature_create(frl_model model, frl_predictor predictor, struct signature **out)
{
    FRL_AUTO(signature) *signature = NULL;
    frl_model_info info = FRL_SIZED(frl_model_info);
    const char *shapes = getenv("FERRULE_ACL_SHAPES");

    FRL_TRY(frl_model_get_info(model, &info));
    FRL_TRY(MEMORY_NEW(signature, 1));
    object_init(&signature->object, signature_destroy);
    signature->inputs.count = info.input_count;
    signature->outputs.count = info.output_count;
    FRL_TRY(read_ports(&signature->region, model, true, &signature->inputs));
    FRL_TRY(read_ports(&signature->region, model, false, &signature->outputs));
    for (const char *at = shapes ? shapes : ""; *(at += strspn(at, "; ")); at += strcspn(at, ";"))
        FRL_TRY(apply_shape(signature, at, strcspn(at, ";")));
    if (are_fixed(signature->inputs, LARGEST_TRIAL) &&
        !has_sizes_from_data(model, info.operator_count) &&
        (shapes || !are_fixed(signature->outputs, SIZE_MAX - 1)))
        FRL_TRY(learn_outputs(signature, predictor));
    *out = FRL_MOVE(signature);
    return FRL_OK;
}
