/* What a command puts between the program and the graph: other shapes, other types, and AIPP. */
#include <stdlib.h>
#include <string.h>

#include "compat/acl/base/types.h"
#include "compat/acl/compiler/compiler.h"
#include "compat/acl/compiler/load.h"

struct adaptation {
    struct region *region;
    const struct compiler_command *command;
    struct signature *signature;
    struct aipp *pictures;
    LIST(struct adapter) adapters;
};

static frl_status add(struct adaptation *a, struct draft *draft, bool is_output, size_t index,
                      frl_dtype inner)
{
    const struct acl_port *port =
        &(is_output ? a->signature->outputs : a->signature->inputs).items[index];
    struct adapter adapter = {is_output, index, port->dtype};

    if (port->dtype == inner && !port->picture_dims)
        draft_add(draft, "@0 = Identity x");
    else
        draft_add(draft, "@0 = Cast x to=%d", is_output ? port->dtype : inner);
    FRL_TRY(draft_finish(draft, port->name, 1, 1, &adapter.formula));
    return LIST_PUSH(a->region, a->adapters, adapter);
}

static frl_status put_aipp(struct adaptation *a, const struct aipp *aipp, size_t index,
                           struct draft *draft)
{
    struct signature *signature = a->signature;
    struct acl_port *port = &signature->inputs.items[index];
    const char *format = a->command->input_format;
    const bool is_last = format ? strcmp(format, "NHWC") == 0
                                : acl_format_of(port->dims, port->rank) == ACL_FORMAT_NHWC;

    FRL_TRY(aipp_write(aipp, port, is_last, draft));
    for (size_t i = 0; i < signature->presets.count; i++)
        FRL_TRY(aipp_change_port(aipp, is_last, &signature->region,
                                 &signature->presets.items[i].inputs.items[index]));
    return aipp_change_port(aipp, is_last, &signature->region, port);
}

static const struct acl_port *port_of(const struct adaptation *a, const struct aipp *aipp)
{
    const struct acl_ports inputs = a->signature->inputs;

    if (aipp->input_name)
        return acl_port_named(inputs, aipp->input_name, strlen(aipp->input_name));
    return (size_t)aipp->input_index < inputs.count ? &inputs.items[(size_t)aipp->input_index]
                                                    : NULL;
}

static frl_status adapt_input(struct adaptation *a, size_t index, frl_dtype wanted)
{
    struct acl_port *port = &a->signature->inputs.items[index];
    const frl_dtype inner = port->dtype;
    struct draft draft = {a->region};
    const struct aipp *aipp = NULL;

    for (const struct aipp *each = a->pictures; each; each = each->next) {
        FRL_CHECK(port_of(a, each), FRL_BAD_MODEL,
                  "%s: an aipp_op is for an input that the model lacks",
                  a->command->insert_op_conf);
        FRL_CHECK(port_of(a, each) != port || !(aipp || wanted), FRL_BAD_MODEL,
                  "%s: the input \"%s\" has a second aipp_op, or is in --input_fp16_nodes",
                  a->command->insert_op_conf, port->name);
        aipp = port_of(a, each) == port ? each : aipp;
    }
    if (aipp)
        FRL_TRY(put_aipp(a, aipp, index, &draft), "%s: the input \"%s\"",
                a->command->insert_op_conf, port->name);
    else
        draft_add(&draft, "x = Identity $0");
    port->dtype = wanted ? wanted : port->dtype;
    for (size_t i = 0; i < a->signature->presets.count; i++)
        a->signature->presets.items[i].inputs.items[index].dtype = port->dtype;
    return aipp || wanted || port->order ? add(a, &draft, false, index, inner) : FRL_OK;
}

static frl_status adapt_inputs(struct adaptation *a)
{
    const struct acl_ports inputs = a->signature->inputs;
    frl_dtype *wanted = NULL;

    FRL_TRY(REGION_NEW(a->region, wanted, inputs.count));
    for (const char *at = a->command->input_fp16_nodes; at && *(at += strspn(at, "; "));
         at += strcspn(at, ";")) {
        const struct acl_port *port = acl_port_named(inputs, at, strcspn(at, ";"));

        FRL_CHECK(port, FRL_INVALID_ARGUMENT,
                  "--input_fp16_nodes names \"%.*s\", which is no input of the model",
                  (int)strcspn(at, ";"), at);
        wanted[port - inputs.items] = FRL_FLOAT16;
    }
    for (size_t i = 0; i < inputs.count; i++)
        FRL_TRY(adapt_input(a, i, wanted[i]));
    return FRL_OK;
}

/* It may only repeat the model's outputs, by name and in order, with or without an index. */
static frl_status check_out_nodes(const struct adaptation *a)
{
    const struct acl_ports outputs = a->signature->outputs;
    const char *at = a->command->out_nodes;
    size_t count = 0;

    for (; count < outputs.count && *(at += strspn(at, "; ")); at += strcspn(at, ";"), count++) {
        const size_t length = strlen(outputs.items[count].name);

        if (strncmp(at, outputs.items[count].name, length) != 0 || !strchr(":;", at[length]))
            break;
    }
    FRL_CHECK(count == outputs.count && !at[strspn(at, "; ")], FRL_UNSUPPORTED,
              "--out_nodes is not supported, unless it names all the model's outputs in order");
    return FRL_OK;
}

/* One type for every output of floats. A list such as "a:0:FP16;b:0:FP16" must agree on it. */
static frl_status adapt_outputs(struct adaptation *a)
{
    static const char *const names[] = {
        [FRL_FLOAT32] = "FP32", [FRL_UINT8] = "UINT8", [FRL_INT8] = "INT8", [FRL_FLOAT16] = "FP16"};
    const char *list = a->command->output_type, *colon = strrchr(list, ':');
    frl_dtype wanted = FRL_UNDEFINED;
    size_t count = 0;

    for (const char *at = list; colon && (at = strstr(at, colon)); at++)
        count++;
    FRL_CHECK(!colon || count == a->signature->outputs.count, FRL_UNSUPPORTED,
              "--output_type must give all the outputs one type");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        wanted =
            names[i] && strcmp(names[i], colon ? colon + 1 : list) == 0 ? (frl_dtype)i : wanted;
    FRL_CHECK(wanted, FRL_UNSUPPORTED, "--output_type is FP32, FP16, UINT8 or INT8, not \"%.100s\"",
              a->command->output_type);
    for (size_t i = 0; i < a->signature->outputs.count; i++) {
        struct acl_port *port = &a->signature->outputs.items[i];
        const frl_dtype inner = port->dtype;
        struct draft draft = {a->region};

        if (inner == wanted || (inner != FRL_FLOAT32 && inner != FRL_FLOAT16))
            continue;
        port->dtype = wanted;
        draft_add(&draft, "x = Identity $0");
        FRL_TRY(add(a, &draft, true, i, inner));
    }
    return FRL_OK;
}

/* Reads no weights. */
static frl_status describe(const frl_model_parts *parts, frl_model *out)
{
    const frl_model_options options = {sizeof options, .describe_only = true};

    return frl_model_load_parts((frl_device){0}, parts, &options, out);
}

static frl_status command_load(struct region *region, const struct compiler_command *command,
                               frl_device device, frl_model *model, struct signature **signature)
{
    const frl_model_parts parts = {sizeof parts, .graph_path = command->model};
    frl_model description = {0};

    FRL_TRY(describe(&parts, &description));
    const frl_status status = acl_signature_create(description, signature);
    struct adaptation a = {region, command, *signature};

    frl_model_release(description);
    FRL_TRY(status);
    a.signature->is_from_command = true;
    FRL_TRY(signature_apply_shapes(a.signature, "--input_shape", command->input_shape, false));
    FRL_TRY(signature_add_presets(a.signature, command));
    if (command->insert_op_conf)
        FRL_TRY(aipp_read(region, command->insert_op_conf, &a.pictures));
    FRL_TRY(adapt_inputs(&a));
    if (command->out_nodes)
        FRL_TRY(check_out_nodes(&a));
    if (command->output_type)
        FRL_TRY(adapt_outputs(&a));
    return model_load_adapted(device, &parts, a.adapters.items, a.adapters.count, model);
}

frl_status acl_load_as_compiled(frl_device device, const frl_model_parts *parts, frl_model *model,
                                struct signature **signature)
{
    REGION_SCOPE(scratch);
    struct compiler_command command;

    FRL_TRY(command_read(&scratch, parts, &command));
    if (command.model)
        return command_load(&scratch, &command, device, model, signature);
    FRL_TRY(frl_model_load_parts(device, parts, NULL, model));
    FRL_TRY(acl_signature_create(*model, signature));
    return signature_apply_shapes(*signature, "FERRULE_ACL_SHAPES", getenv("FERRULE_ACL_SHAPES"),
                                  true);
}

frl_status acl_check_model(frl_model_parts parts)
{
    REGION_SCOPE(scratch);
    struct compiler_command command;
    frl_model model;

    FRL_TRY(command_read(&scratch, &parts, &command));
    if (command.model)
        parts = (frl_model_parts){sizeof parts, .graph_path = command.model};
    FRL_TRY(describe(&parts, &model));
    return frl_model_release(model);
}
