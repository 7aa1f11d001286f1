/* What every operator's formula has: its inputs' conversions, its settings, and its results'. */
#include "compat/acl/operators/writer.h"
#include "compat/acl/base/types.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

aclError writer_refuse(struct writer *w, aclError code, const char *format, ...)
{
    char message[ERROR_CAPACITY];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!w->error)
        w->error = ACL_FAIL(code, "%s: %s", w->call->op->name, message);
    return w->error;
}

const struct operand_type *input_named(const struct writer *w, const char *name)
{
    const char *inputs = w->call->op->inputs;
    struct input_slot slot;

    for (size_t i = 0; i < w->call->input_count && slot_next(&inputs, &slot); i++) {
        if (strcmp(slot.name, name) == 0 && w->call->operands[i].type.dtype)
            return &w->call->operands[i].type;
    }
    return NULL;
}

static const struct setting *find(struct writer *w, const char *names, enum setting_kind kind,
                                  bool is_one)
{
    static const char *const kinds[] = {"integer", "float", "string"};
    const struct setting *setting = settings_find(w->settings, names);

    if (!setting || (setting->kind == kind && (!is_one || setting->count == 1)))
        return setting;
    writer_refuse(w, ACL_ERROR_OP_ATTR_NOT_MATCH, "\"%s\" must be %s %s%s", setting->name,
                  is_one || kind == SETTING_TEXT ? "one" : "a list of", kinds[kind],
                  is_one || kind == SETTING_TEXT ? "" : "s");
    return NULL;
}

struct numbers ints_named(struct writer *w, const char *names)
{
    const struct setting *setting = find(w, names, SETTING_INTS, false);

    return setting ? (struct numbers){setting->words, (size_t)setting->count} : (struct numbers){0};
}

struct numbers required_ints(struct writer *w, const char *names)
{
    if (!settings_find(w->settings, names))
        writer_refuse(w, ACL_ERROR_OP_ATTR_NOT_MATCH, "\"%.*s\" is not given",
                      (int)strcspn(names, " "), names);
    return ints_named(w, names);
}

int64_t int_named(struct writer *w, const char *names, int64_t otherwise)
{
    const struct setting *setting = find(w, names, SETTING_INTS, true);

    return setting ? setting->words[0] : otherwise;
}

double real_named(struct writer *w, const char *names, double otherwise)
{
    const struct setting *setting = find(w, names, SETTING_REALS, true);

    if (setting)
        memcpy(&otherwise, setting->words, sizeof otherwise);
    return otherwise;
}

const char *text_named(struct writer *w, const char *names, const char *otherwise)
{
    const struct setting *setting = find(w, names, SETTING_TEXT, false);

    return setting ? (const char *)setting->words : otherwise;
}

int axis_from(struct writer *w, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    writer_refuse(w, ACL_ERROR_OP_ATTR_NOT_MATCH, "there is no axis %" PRId64 " among %d", axis,
                  rank);
    return 0;
}

const char *axes_between(struct writer *w, int first, int end)
{
    static const int64_t axes[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

    return INTS(axes + first, max64(end - first, 0));
}

/* ---- Types ---- */

enum type_class {
    CLASS_OF_BOOL,
    CLASS_OF_INTEGERS,
    CLASS_OF_FLOATS
};

static bool is_half(frl_dtype dtype)
{
    return dtype == FRL_FLOAT16 || dtype == FRL_BFLOAT16;
}

static enum type_class class_of(frl_dtype dtype)
{
    if (dtype == FRL_BOOL || dtype == FRL_UNDEFINED)
        return CLASS_OF_BOOL;
    return dtype == FRL_FLOAT32 || dtype == FRL_FLOAT16 || dtype == FRL_FLOAT64 ||
                   dtype >= FRL_COMPLEX64
               ? CLASS_OF_FLOATS
               : CLASS_OF_INTEGERS;
}

static frl_dtype common_type(frl_dtype a, frl_dtype b)
{
    if (!a || a == b)
        return b;
    if (class_of(a) != class_of(b))
        return class_of(a) > class_of(b) ? a : b;
    if (frl_dtype_size(a) != frl_dtype_size(b))
        return frl_dtype_size(a) > frl_dtype_size(b) ? a : b;
    return class_of(a) == CLASS_OF_FLOATS ? FRL_FLOAT32 : FRL_INT64;
}

/* A tensor with axes decides, unless one without, or a bare number, is of a higher class. A number
 * is not rounded to half precision before it is used. */
static frl_dtype promoted_type(const struct invocation *call)
{
    const char *inputs = call->op->inputs;
    frl_dtype by_weight[3] = {0}, result = FRL_UNDEFINED;
    struct input_slot slot;

    for (size_t i = 0; i < call->input_count && slot_next(&inputs, &slot); i++) {
        const struct operand_type *type = &call->operands[i].type;
        frl_dtype *own = &by_weight[(type->rank == 0) + type->is_scalar];

        if (type->dtype && !slot.keeps_type)
            *own = common_type(*own, type->dtype);
    }
    if (class_of(by_weight[2]) != CLASS_OF_BOOL)
        by_weight[2] = class_of(by_weight[2]) == CLASS_OF_FLOATS ? FRL_FLOAT32 : FRL_INT64;
    for (size_t i = 0; i < COUNT_OF(by_weight); i++)
        result = !result || class_of(by_weight[i]) > class_of(result) ? by_weight[i] : result;
    return by_weight[2] && is_half(result) ? FRL_FLOAT32 : result;
}

static aclError choose_type(struct writer *w)
{
    const unsigned flags = w->call->op->flags;
    const int64_t named =
        flags & IN_NAMED_TYPE ? int_named(w, "dtype dst_type", ACL_DT_UNDEFINED) : ACL_DT_UNDEFINED;

    w->dtype = flags & IN_OUTPUT_TYPE ? outputs_of(w->call)->type.dtype : promoted_type(w->call);
    if (named != ACL_DT_UNDEFINED)
        w->dtype =
            named >= 0 && named <= INT8_MAX ? acl_dtype_of((aclDataType)named) : FRL_UNDEFINED;
    WRITER_CHECK(w->dtype, ACL_ERROR_UNSUPPORTED_DATA_TYPE,
                 "the data type %" PRId64 " is not supported", named);
    if (flags & WANTS_FLOAT && class_of(w->dtype) != CLASS_OF_FLOATS)
        w->dtype = FRL_FLOAT32;
    if (flags & WIDE_IN_TRAINING && is_half(w->dtype) && int_named(w, "training", 0))
        w->dtype = FRL_FLOAT32;
    return ACL_SUCCESS;
}

/* ---- The formula ---- */

static aclError check_inputs(struct writer *w)
{
    const struct invocation *call = w->call;
    const char *inputs = call->op->inputs;
    struct input_slot slot = {0};
    size_t index = 0;

    for (; (index < call->input_count || !slot.repeats) && slot_next(&inputs, &slot); index++) {
        const struct operand_type *type =
            index < call->input_count ? &call->operands[index].type : NULL;

        CHECK_INPUT(slot.is_optional || (type && type->dtype), "the input \"%s\" is not given",
                    slot.name);
        CHECK_INPUT(index >= 2 || !call->op->rank || type->rank == call->op->rank,
                    "the input \"%s\" must have %d axes, not %d", slot.name, call->op->rank,
                    type->rank);
    }
    CHECK_INPUT(index >= call->input_count, "it has %zu input(s), not %zu", index,
                call->input_count);
    WRITER_CHECK(outputs_of(call)->type.dtype, ACL_ERROR_OP_OUTPUT_NOT_MATCH,
                 "its output is not given");
    return ACL_SUCCESS;
}

/* Returns how many are given. */
static size_t name_inputs(struct writer *w, struct view *given)
{
    const char *inputs = w->call->op->inputs;
    struct input_slot slot = {0};
    size_t count = 0;

    for (size_t i = 0; (i < w->call->input_count || !slot.repeats) && slot_next(&inputs, &slot);
         i++) {
        const frl_dtype dtype =
            i < w->call->input_count ? w->call->operands[i].type.dtype : FRL_UNDEFINED;

        if (!dtype) {
            draft_leave_out(&w->draft, slot.name);
            continue;
        }
        if (slot.keeps_type || dtype == w->dtype)
            EMIT("%s = Identity $%zu", slot.name, count);
        else
            EMIT("%s = Cast $%zu to=%d", slot.name, count, w->dtype);
        given[count++] = view_of_type(&w->call->operands[i].type);
    }
    return count;
}

/* A default with an exponent marks a real number. It has no point, so no locale misreads it. */
static void append_setting(struct writer *w, char *entry, char *line, size_t capacity)
{
    char *otherwise = strchr(entry, '=');

    if (otherwise)
        *otherwise++ = 0;
    if (otherwise && strchr(otherwise, 'e')) {
        text_append(line, capacity, "%s", NUMBER(real_named(w, entry, strtod(otherwise, NULL))));
    } else if (otherwise) {
        text_append(line, capacity, "%" PRId64, int_named(w, entry, strtoll(otherwise, NULL, 10)));
    } else if (*entry == '[') {
        const struct numbers list = required_ints(w, entry + 1);

        text_append(line, capacity, "%s", INTS(list.items, list.count));
    } else {
        required_ints(w, entry);
        text_append(line, capacity, "%" PRId64, int_named(w, entry, 0));
    }
}

static aclError write_line(struct writer *w, char *source)
{
    char line[512] = "", *rest = source + strspn(source, " ");
    const char mark = *rest;

    if (mark == '?' || mark == '#') {
        const char *name = strsep(&rest, " ") + 1;
        const bool is_given = input_named(w, name) || int_named(w, name, 0);

        CHECK_SETTING(mark == '?' || !is_given, "\"%s\" is not supported", name);
        rest = is_given ? rest : NULL;
    }
    while (rest) {
        text_append(line, sizeof line, "%s", strsep(&rest, "{"));
        if (rest)
            append_setting(w, strsep(&rest, "}"), line, sizeof line);
    }
    EMIT("%s", line);
    return ACL_SUCCESS;
}

static aclError write_lines(struct writer *w)
{
    char copy[512] = "", *rest = copy;

    text_append(copy, sizeof copy, "%s", w->call->op->lines);
    while (rest)
        ACL_TRY(write_line(w, strsep(&rest, ";")));
    return ACL_SUCCESS;
}

/* Returns how many are wanted. A result is converted if `results` is known to differ in its type.
 */
static size_t name_outputs(struct writer *w, const struct view *results)
{
    size_t count = 0;

    for (size_t i = 0; i < w->call->output_count; i++) {
        const frl_dtype dtype = outputs_of(w->call)[i].type.dtype;

        if (dtype && dtype != ANY_DTYPE && results[i].dtype && results[i].dtype != dtype)
            EMIT("@%zu = Cast y%.0zu to=%d", count++, i, dtype);
        else if (dtype)
            EMIT("@%zu = Identity y%.0zu", count++, i);
    }
    return count;
}

static aclError blame_inputs(struct writer *w, frl_status status)
{
    if (status == FRL_OK || status == FRL_OUT_OF_MEMORY || status == FRL_DEVICE_UNAVAILABLE)
        return acl_from(status);
    return writer_refuse(w, ACL_ERROR_OP_INPUT_NOT_MATCH, "%s", frl_last_error());
}

static aclError compile(const struct invocation *call, const struct settings *settings,
                        frl_device device, struct compiled_operator *out)
{
    REGION_SCOPE(region);
    struct writer writer = {call, settings, .draft = {&region}}, *w = &writer;
    struct view *inputs = NULL, results[MOST_RESULTS];
    struct formula formula;

    ACL_TRY(check_inputs(w));
    ACL_TRY(choose_type(w));
    ACL_TRY_CORE(REGION_NEW(&region, inputs, call->input_count));
    const size_t input_count = name_inputs(w, inputs);

    ACL_TRY(call->op->write ? call->op->write(w) : write_lines(w));
    ACL_TRY(w->error);
    const size_t output_count = name_outputs(w, out->results);

    ACL_TRY(blame_inputs(
        w, draft_finish(&w->draft, call->op->name, input_count, output_count, &formula)));
    ACL_TRY(blame_inputs(w, model_from_formula(device, &formula, &out->model)));
    ACL_TRY(blame_inputs(w, model_infer(out->model, inputs, results)));
    for (size_t i = 0, next = 0; i < call->output_count; i++)
        out->results[i] = outputs_of(call)[i].type.dtype ? results[next++] : (struct view){0};
    return ACL_SUCCESS;
}

aclError invocation_compile(const struct invocation *call, const struct settings *settings,
                            frl_device device, struct compiled_operator *out)
{
    bool converts = false;

    ACL_TRY(compile(call, settings, device, out));
    for (size_t i = 0; i < call->output_count; i++)
        converts |= out->results[i].dtype != outputs_of(call)[i].type.dtype;
    if (!converts)
        return ACL_SUCCESS;
    frl_model_release(out->model);
    out->model.id = 0;
    return compile(call, settings, device, out);
}
