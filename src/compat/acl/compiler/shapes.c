/* The inputs' shapes as the compiler was given them, and its presets for those left open. */
#include <stdlib.h>
#include <string.h>

#include "compat/acl/compiler/compiler.h"

enum {
    LARGEST_PRESET_SIZE = INT32_MAX
};

static const char *const preset_options[] = {NULL, "--dynamic_batch_size", "--dynamic_image_size",
                                             "--dynamic_dims"};

/* Numbers with commas between, up to `end`. A range, as in 1~8, is an open size. Brackets
 * may stand around them. */
static bool read_numbers(const char *at, const char *end, int64_t *out, size_t *count)
{
    if (end - at > 2 && *at == '[' && end[-1] == ']') {
        at++;
        end--;
    }
    for (*count = 0; *count < ACL_MAX_DIM_CNT; at++) {
        char *next = NULL;

        out[*count] = strtoll(at, &next, 10);
        if (next == at || out[*count] < -1)
            return false;
        at = next + strspn(next, " ");
        if (*at == '~') {
            out[*count] = -1;
            at += strspn(at, "~-0123456789 ");
        }
        ++*count;
        if (*at != ',' || at >= end)
            return at == end;
    }
    return false;
}

frl_status signature_apply_shapes(struct signature *signature, const char *option, const char *list,
                                  bool may_be_others)
{
    size_t order = 0;

    for (const char *at = list ? list : ""; *(at += strspn(at, "; ")); at += strcspn(at, ";")) {
        const size_t length = strcspn(at, ";");
        const char *colon = memrchr(at, ':', length);
        int64_t dims[ACL_MAX_DIM_CNT];
        size_t rank = 0;

        FRL_CHECK(colon && read_numbers(colon + 1, at + length, dims, &rank), FRL_INVALID_ARGUMENT,
                  "%s has \"%.*s\". It takes a list such as \"pixels:1,3,224,224;mask:1,8\"",
                  option, (int)length, at);
        struct acl_port *port = acl_port_named(signature->inputs, at, (size_t)(colon - at));

        FRL_CHECK(port || may_be_others, FRL_INVALID_ARGUMENT,
                  "%s names \"%.*s\", which is no input of the model", option, (int)(colon - at),
                  at);
        if (!port)
            continue;
        port->order = ++order;
        FRL_TRY(acl_port_set_dims(&signature->region, port, dims, rank));
    }
    return FRL_OK;
}

/* Batch sizes and pictures fill each input's open sizes anew. Other presets go on from input to
 * input, in the order of --input_shape. */
static frl_status fill_in(struct signature *signature, struct preset *preset, size_t count)
{
    const char *option = preset_options[signature->preset_kind];
    const bool goes_on = signature->preset_kind == PRESET_DIMS;
    size_t used = 0;

    for (size_t at = 0; at < preset->inputs.count * preset->inputs.count; at++) {
        struct acl_port *port = &preset->inputs.items[at % preset->inputs.count];
        size_t own = 0;

        for (size_t axis = 0; port->order == 1 + at / preset->inputs.count && axis < port->rank;
             axis++) {
            if (port->dims[axis] < 0)
                port->dims[axis] = preset->numbers[(goes_on ? used + own++ : own++) % count];
        }
        FRL_CHECK(goes_on || own == 0 || own == count, FRL_INVALID_ARGUMENT,
                  "with %s, \"%s\" must have %zu size(s) of -1 in --input_shape, not %zu", option,
                  port->name, count, own);
        used = goes_on ? used + own : (size_t)max64((int64_t)used, (int64_t)own);
    }
    FRL_CHECK(used == count, FRL_INVALID_ARGUMENT,
              "a preset of %s has %zu number(s), and --input_shape has %zu size(s) of -1", option,
              count, used);
    return FRL_OK;
}

static frl_status add_preset(struct signature *signature, const char *at, const char *end)
{
    const enum preset_kind kind = signature->preset_kind;
    struct preset preset = {0};
    size_t count = 0;

    FRL_TRY(REGION_NEW(&signature->region, preset.numbers, ACL_MAX_DIM_CNT));
    bool is_valid = read_numbers(at, end, preset.numbers, &count) &&
                    (kind == PRESET_DIMS || count == (size_t)kind);

    for (size_t i = 0; is_valid && i < count; i++)
        is_valid = preset.numbers[i] > 0 && preset.numbers[i] <= LARGEST_PRESET_SIZE;
    FRL_CHECK(is_valid, FRL_INVALID_ARGUMENT,
              "%s has the preset \"%.*s\". It takes a list such as \"%s\"", preset_options[kind],
              (int)(end - at), at, kind == PRESET_BATCH ? "1,2,8" : "224,224;448,448");
    FRL_CHECK(signature->presets.count < ACL_MAX_BATCH_NUM, FRL_INVALID_ARGUMENT,
              "%s has more than %d presets", preset_options[kind], ACL_MAX_BATCH_NUM);
    FRL_TRY(acl_ports_copy(&signature->region, signature->inputs, &preset.inputs));
    FRL_TRY(fill_in(signature, &preset, count));
    return LIST_PUSH(&signature->region, signature->presets, preset);
}

frl_status signature_add_presets(struct signature *signature,
                                 const struct compiler_command *command)
{
    for (enum preset_kind kind = PRESET_BATCH; kind < PRESET_KINDS; kind++) {
        const char *between = kind == PRESET_BATCH ? "," : ";";

        if (!command->presets[kind])
            continue;
        FRL_CHECK(!signature->preset_kind, FRL_INVALID_ARGUMENT, "%s and %s exclude each other",
                  preset_options[signature->preset_kind], preset_options[kind]);
        signature->preset_kind = kind;
        for (const char *at = command->presets[kind]; *(at += strspn(at, ",; "));
             at += strcspn(at, between))
            FRL_TRY(add_preset(signature, at, at + strcspn(at, between)));
        FRL_CHECK(signature->presets.count > 0, FRL_INVALID_ARGUMENT, "%s has no preset",
                  preset_options[kind]);
    }
    return FRL_OK;
}
