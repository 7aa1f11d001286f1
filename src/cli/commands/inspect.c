/* ferrule inspect. */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/commands/profile.h"

static void print_declared_shape(const frl_value_info *value, bool json)
{
    if (value->rank < 0) {
        fputs(json ? "null" : "of any shape", stdout);
        return;
    }
    putchar('[');
    for (int64_t axis = 0; axis < value->rank; axis++) {
        const char *name = value->dim_names[axis];

        fputs(axis ? "," : "", stdout);
        if (value->shape[axis] >= 0)
            printf("%" PRId64, value->shape[axis]);
        else if (!*name)
            fputs(json ? "null" : "?", stdout);
        else if (json)
            print_json_field("", name);
        else
            print_name(name, 0);
    }
    putchar(']');
}

static void print_values(const struct session *session, bool inputs, bool json)
{
    printf(json ? ",\"%s\":[" : "%s:\n", inputs ? "inputs" : "outputs");
    for (size_t i = 0; i < (inputs ? session->info.input_count : session->info.output_count); i++) {
        frl_value_info value = (inputs ? session_input : session_output)(session, i);
        bool sequence = value.kind == FRL_KIND_SEQUENCE;

        if (json) {
            print_json_field(i ? ",{\"name\":" : "{\"name\":", value.name);
            printf(",\"kind\":\"%s\",\"optional\":%s,\"dtype\":\"%s\",\"shape\":",
                   frl_tensor_kind_name(value.kind), value.optional ? "true" : "false",
                   frl_dtype_name(value.dtype));
        } else {
            fputs("  ", stdout);
            print_name(value.name, 24);
            printf(" %s%s%s ", value.optional ? "optional " : "", sequence ? "sequence of " : "",
                   frl_dtype_name(value.dtype));
        }
        if (json || !value.key_dtype)
            print_declared_shape(&value, json);
        if (value.key_dtype)
            printf(json ? ",\"key_dtype\":\"%s\"" : "by %s, as a %s",
                   frl_dtype_name(value.key_dtype), frl_tensor_kind_name(value.kind));
        putchar(json ? '}' : '\n');
    }
    fputs(json ? "]" : "", stdout);
}

/* Returns how many are not supported. */
static size_t print_operators(const struct session *session, bool json)
{
    size_t unsupported = 0;

    fputs(json ? ",\"operators\":[" : "operators:\n", stdout);
    for (size_t i = 0; i < session->info.operator_count; i++) {
        frl_operator_info info = FRL_SIZED(frl_operator_info);

        frl_model_get_operator(session->model, i, &info);
        unsupported += !info.supported;
        if (json) {
            print_json_field(i ? ",{\"name\":" : "{\"name\":", info.name);
            printf(",\"count\":%" PRIu64 ",\"supported\":%s}", info.count,
                   info.supported ? "true" : "false");
        } else {
            fputs("  ", stdout);
            print_name(info.name, 24);
            printf(" %5" PRIu64 "%s\n", info.count, info.supported ? "" : "  NOT SUPPORTED");
        }
    }
    fputs(json ? "]" : "", stdout);
    return unsupported;
}

/* Where a node runs depends on the shapes, so this takes a run. */
static int print_placement(const struct arguments *arguments)
{
    struct arguments own = *arguments;
    SESSION(session);

    TRY(session_open(arguments, &session));
    TRY(session_fill_inputs(&session, arguments, true));
    TRY(session_run(&session, NULL));
    own.lists_steps = true;
    return print_profile(&session, &own, 1);
}

int command_inspect(const struct arguments *arguments)
{
    SESSION(session);
    SESSION(validated);
    const frl_model_info *info = &session.info;
    bool json = arguments->json;

    TRY(session_describe(arguments, false, &session));
    printf(json ? "{\"format\":\"%s\"," : "format: %s\n", info->format);
    if (json) {
        print_json_field("\"producer\":", info->producer);
    } else {
        fputs("producer: ", stdout);
        print_name(*info->producer ? info->producer : "unknown", 0);
    }
    if (info->opset > 0)
        printf(json ? ",\"opset\":%" PRId64 : "\nopset: %" PRId64, info->opset);
    printf(json ? ",\"node_count\":%" PRIu64 : "\nnodes: %" PRIu64, info->node_count);
    if (json)
        printf(",\"weight_bytes\":%" PRIu64, info->weight_bytes);
    else
        printf("\nweights: %.1f MB (%" PRIu64 " bytes)\n", (double)info->weight_bytes / 1e6,
               info->weight_bytes);
    print_values(&session, true, json);
    print_values(&session, false, json);

    size_t unsupported = print_operators(&session, json);
    bool places = arguments->shapes.count > 0 || strcmp(arguments->device, "cpu") != 0;
    int status = unsupported ? 1 : session_describe(arguments, true, &validated);

    if (json && status != 0 && !unsupported)
        print_json_field(",\"error\":", frl_last_error());
    if (status == 0 && places)
        status = print_placement(arguments);
    fputs(json ? "}\n" : "", stdout);
    return unsupported ? fail("%s cannot run: %zu of its operators are not supported",
                              arguments->model, unsupported)
                       : status;
}
