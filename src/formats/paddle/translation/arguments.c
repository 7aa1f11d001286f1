/* An operator's slots and attributes, for its translation. */
#include "formats/paddle/translation/arguments.h"

#include <string.h>

#include "base/text.h"
#include "ops/operators.h"

frl_string next_word(const char **list)
{
    const frl_string word = {*list, strcspn(*list, " ")};

    *list += word.length + strspn(*list + word.length, " ");
    return word;
}

bool is_named(const char *name, frl_string word)
{
    return strlen(name) == word.length && memcmp(name, word.data, word.length) == 0;
}

bool has_word(const char *list, const char *name)
{
    for (frl_string word; (word = next_word(&list)).length;) {
        if (is_named(name, word))
            return true;
    }
    return false;
}

const struct paddle_slot *slot_of(const struct translator *t, const char *names)
{
    for (frl_string word; (word = next_word(&names)).length;) {
        for (size_t i = 0; i < t->op->slots.count; i++) {
            if (is_named(t->op->slots.items[i].name, word))
                return &t->op->slots.items[i];
        }
    }
    return NULL;
}

const struct paddle_attribute *attribute_of(const struct translator *t, const char *names,
                                            bool wants_text)
{
    for (frl_string word; (word = next_word(&names)).length;) {
        for (size_t i = 0; i < t->op->attributes.count; i++) {
            const struct paddle_attribute *attribute = &t->op->attributes.items[i];

            if (is_named(attribute->name, word) &&
                (wants_text ? attribute->text != NULL : attribute->ints.count > 0))
                return attribute;
        }
    }
    return NULL;
}

struct paddle_type type_of(const struct translator *t, const char *name)
{
    return slot_of(t, name)->items->type;
}

int rank_of(const struct translator *t, const char *name)
{
    return type_of(t, name).shape.rank;
}

const struct node *maker_of(const struct value *value, const struct op *op)
{
    while (node_is(value->producer, &op_identity))
        value = value->producer->inputs[0];
    return node_is(value->producer, op) ? value->producer : NULL;
}

static frl_status read_constants(struct translator *t, const struct paddle_slot *slot,
                                 struct paddle_attribute *out)
{
    for (size_t i = 0; i < slot->count; i++) {
        const struct constant *constant = slot->items[i].value->constant;

        FRL_CHECK(constant && constant->tensor && out->ints.count < SMALL_CONSTANT, FRL_UNSUPPORTED,
                  "its \"%s\" is computed in the run, which is not supported", slot->name);
        const struct view *view = &constant->view;

        for (int64_t j = 0; j < shape_count(&view->shape); j++) {
            double number = 0;

            dtype_convert(FRL_FLOAT64, &number, view->dtype,
                          (char *)view->data + (size_t)j * frl_dtype_size(view->dtype), 1);
            FRL_TRY(paddle_add_real(&t->scratch, out, number));
        }
    }
    return FRL_OK;
}

static struct paddle_attribute numbers_of(struct translator *t, const char *names)
{
    const struct paddle_slot *slot = slot_of(t, names);
    const struct paddle_attribute *attribute = attribute_of(t, names, false);
    struct paddle_attribute numbers = {0};

    if (slot && t->status == FRL_OK)
        t->status = read_constants(t, slot, &numbers);
    expansion_stop(t->expansion, t->status);
    return t->status != FRL_OK  ? (struct paddle_attribute){0}
           : slot || !attribute ? numbers
                                : *attribute;
}

bool is_known(const struct translator *t, const char *names)
{
    const struct paddle_slot *slot = slot_of(t, names);

    for (size_t i = 0; slot && i < slot->count; i++) {
        if (!slot->items[i].value->constant)
            return false;
    }
    return true;
}

struct int_list ints_of(struct translator *t, const char *names)
{
    const struct paddle_attribute numbers = numbers_of(t, names);

    return (struct int_list){numbers.ints.items, numbers.ints.count};
}

struct real_list reals_of(struct translator *t, const char *names)
{
    const struct paddle_attribute numbers = numbers_of(t, names);

    return (struct real_list){numbers.reals.items, numbers.reals.count};
}

int64_t int_of(struct translator *t, const char *names, int64_t otherwise)
{
    const struct int_list list = ints_of(t, names);

    return list.count ? list.items[0] : otherwise;
}

double real_of(struct translator *t, const char *names, double otherwise)
{
    const struct paddle_attribute numbers = numbers_of(t, names);

    return numbers.reals.count ? numbers.reals.items[0] : otherwise;
}

bool text_is(const struct translator *t, const char *names, const char *text)
{
    const struct paddle_attribute *attribute = attribute_of(t, names, true);

    return attribute && strcmp(attribute->text, text) == 0;
}

const char *choice_of(struct translator *t, const char *names, const char *choices)
{
    const struct paddle_attribute *attribute = attribute_of(t, names, true);
    const char *rest = choices, *spelling = "";

    for (frl_string word; t->status == FRL_OK && (word = next_word(&rest)).length;) {
        const size_t length = strcspn(word.data, ": "), skipped = (length + 1) % (word.length + 1);

        if (attribute && !is_named(attribute->text, (frl_string){word.data, length}))
            continue;
        t->status =
            region_string(&t->scratch, word.data + skipped, word.length - skipped, &spelling);
        if (t->status == FRL_OK)
            return spelling;
    }
    if (t->status == FRL_OK)
        t->status = FRL_FAIL(FRL_UNSUPPORTED, "its %s is \"%.60s\", which is not supported",
                             attribute->name, attribute->text);
    expansion_stop(t->expansion, t->status);
    return "";
}

void name_reals(struct translator *t, const char *name, struct real_list list, frl_dtype dtype)
{
    expansion_name_constant(
        t->expansion, name, dtype,
        &(struct view){FRL_FLOAT64, {1, {(int64_t)list.count}}, (void *)list.items});
}

void name_list(struct translator *t, const char *name, struct int_list list)
{
    expansion_name_constant(
        t->expansion, name, FRL_INT64,
        &(struct view){FRL_INT64, {1, {(int64_t)list.count}}, (void *)list.items});
}

void name_real(struct translator *t, const char *name, double number, frl_dtype dtype)
{
    expansion_name_constant(t->expansion, name, dtype, &(struct view){FRL_FLOAT64, {0}, &number});
}

bool name_ints(struct translator *t, const char *name, const char *names)
{
    const struct paddle_slot *slot = slot_of(t, names);

    if (!slot) {
        name_list(t, name, ints_of(t, names));
        return ints_of(t, names).count > 0;
    }
    for (size_t i = 0; i < slot->count; i++) {
        expansion_name_value(t->expansion, "given", slot->items[i].value);
        if (slot->items[i].type.dtype != FRL_INT64)
            EMIT("given = Cast given to=%d", FRL_INT64);
        EMIT("%s_part = %s", name,
             slot->items[i].type.shape.rank == 1 ? "Identity given" : "Reshape given [-1]");
    }
    EMIT(slot->count > 1 ? "%s = Concat %s_part... axis=0" : "%s = Identity %s_part", name, name);
    return slot->count > 1 || slot->items->type.shape.rank != 1 ||
           slot->items->type.shape.dims[0] != 0;
}

void name_scalar(struct translator *t, const char *name, const char *names, double otherwise,
                 frl_dtype dtype)
{
    const struct paddle_slot *slot = slot_of(t, names);
    const struct constant *constant = slot ? slot->items->value->constant : NULL;
    const struct paddle_attribute *attribute = attribute_of(t, names, false);

    if (constant && constant->tensor && shape_count(&constant->view.shape) == 1) {
        expansion_name_constant(t->expansion, name, dtype,
                                &(struct view){constant->view.dtype, {0}, constant->view.data});
    } else if (slot) {
        expansion_name_value(t->expansion, name, slot->items->value);
        name_list(t, "no_axes", (struct int_list){0});
        EMIT("%s = Reshape %s no_axes", name, name);
        EMIT("%s = Cast %s to=%d", name, name, dtype);
    } else if (attribute && dtype == FRL_INT64) {
        expansion_name_constant(t->expansion, name, dtype,
                                &(struct view){dtype, {0}, attribute->ints.items});
    } else {
        name_real(t, name, attribute ? attribute->reals.items[0] : otherwise, dtype);
    }
}

struct int_list along_first_axis(size_t rank)
{
    static const int64_t dims[MAX_RANK] = {-1, [1 ... MAX_RANK - 1] = 1};

    return (struct int_list){dims, rank};
}

struct list_text list_text(struct int_list list)
{
    struct list_text out = {"["};

    for (size_t i = 0; i < list.count && i < MAX_RANK; i++)
        text_append(out.text, sizeof out.text, "%s%" PRId64, i ? "," : "",
                    clamp64(list.items[i], INT32_MIN, INT32_MAX));
    text_append(out.text, sizeof out.text, "]");
    return out;
}

frl_status check_result_type(const struct translator *t)
{
    FRL_CHECK(t->op->result.dtype, FRL_UNSUPPORTED, "its result is no tensor of numbers");
    return FRL_OK;
}

void give_result(struct translator *t, const char *name, int64_t rank)
{
    EMIT(rank == 0 && t->op->result.shape.rank == 1 ? "@0 = Reshape %s [1]" : "@0 = Identity %s",
         name);
}
