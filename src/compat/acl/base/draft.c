/* Collecting a formula's lines and names. */
#include "compat/acl/base/draft.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_ADDITION = 1024
};

static const char *keep(struct draft *draft, const char *text)
{
    const char *copy = "";

    if (draft->status == FRL_OK)
        draft->status = region_string(draft->region, text, strlen(text), &copy);
    return copy;
}

void draft_add(struct draft *draft, const char *format, ...)
{
    char lines[LONGEST_ADDITION];
    va_list arguments;

    va_start(arguments, format);
    const int length = vsnprintf(lines, sizeof lines, format, arguments);

    va_end(arguments);
    if (draft->status == FRL_OK && length >= LONGEST_ADDITION)
        draft->status = FRL_FAIL(FRL_INVALID_ARGUMENT, "a list has too many numbers");
    for (int i = 0; i <= length && draft->status == FRL_OK; i++)
        draft->status = LIST_PUSH(draft->region, draft->text, i < length ? lines[i] : ';');
}

static const char *add_name(struct draft *draft, struct formula_name entry)
{
    char name[32];

    snprintf(name, sizeof name, "given%zu", draft->names.count);
    entry.name = keep(draft, entry.name ? entry.name : name);
    if (draft->status == FRL_OK)
        draft->status = LIST_PUSH(draft->region, draft->names, entry);
    return entry.name;
}

const char *draft_number(struct draft *draft, double number)
{
    return add_name(draft, (struct formula_name){.number = (float)number});
}

const char *draft_constant(struct draft *draft, struct view constant)
{
    const char *copy = NULL;

    if (draft->status == FRL_OK)
        draft->status = region_string(draft->region, constant.data, view_bytes(&constant), &copy);
    constant.data = (void *)copy;
    return add_name(draft, (struct formula_name){.constant = constant});
}

const char *draft_list(struct draft *draft, const int64_t *values, size_t count)
{
    char text[LONGEST_ADDITION] = "";

    if (count == 0)
        return draft_constant(draft, (struct view){FRL_INT64, {1, {0}}, text});
    for (size_t i = 0; i < count; i++)
        text_append(text, sizeof text, "%c%" PRId64 "%s", i ? ',' : '[', values[i],
                    i + 1 < count ? "" : "]");
    return keep(draft, text);
}

void draft_leave_out(struct draft *draft, const char *name)
{
    add_name(draft, (struct formula_name){name, .is_left_out = true});
}

frl_status draft_finish(struct draft *draft, const char *name, size_t input_count,
                        size_t output_count, struct formula *out)
{
    FRL_TRY(draft->status);
    FRL_TRY(LIST_PUSH(draft->region, draft->text, '\0'));
    *out = (struct formula){.name = name,
                            .lines = draft->text.items,
                            .input_count = input_count,
                            .output_count = output_count,
                            .names = draft->names.items,
                            .name_count = draft->names.count};
    return FRL_OK;
}
