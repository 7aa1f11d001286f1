/* Reading lists from attributes, and rows from inputs. */
#include "ops/ml/ml.h"

static struct view list_of(frl_dtype dtype, const void *items, size_t count)
{
    return (struct view){dtype, {1, {(int64_t)count}}, (void *)items};
}

static frl_status read_list(const struct node *node, const struct attribute *found,
                            struct view *out)
{
    if (found->type == ATTRIBUTE_FLOATS) {
        *out = list_of(FRL_FLOAT32, found->floats, found->count);
    } else if (found->type == ATTRIBUTE_INTS) {
        *out = list_of(FRL_INT64, found->ints, found->count);
    } else if (found->type == ATTRIBUTE_STRINGS) {
        *out = list_of(FRL_STRING, found->strings, found->count);
    } else {
        FRL_TRY(attribute_tensor(node, found->name, out));
        FRL_TRY(argument_check_dtype(out, DTYPES_NUMBER | DTYPE_BIT(FRL_STRING), found->name));
        *out = list_of(out->dtype, out->data, (size_t)shape_count(&out->shape));
    }
    return FRL_OK;
}

frl_status ml_list(const struct node *node, const char *stem, struct view *out)
{
    *out = list_of(FRL_UNDEFINED, NULL, 0);
    for (size_t i = 0; i < node->attribute_count; i++) {
        struct view list = {0};

        if (strncmp(node->attributes[i].name, stem, strlen(stem)) != 0)
            continue;
        FRL_TRY(read_list(node, &node->attributes[i], &list));
        /* An empty list does not compete with another form. */
        FRL_CHECK(ml_length(out) == 0 || ml_length(&list) == 0, FRL_BAD_MODEL,
                  "it has more than one attribute \"%s*\"", stem);
        if (ml_length(out) == 0)
            *out = list;
    }
    return FRL_OK;
}

frl_status ml_reals(const struct node *node, const char *stem, struct region *region,
                    struct real_list *out)
{
    struct view list;
    double *items = NULL;

    FRL_TRY(ml_list(node, stem, &list));
    FRL_CHECK(list.dtype != FRL_STRING, FRL_BAD_MODEL, "the attribute \"%s\" must hold numbers",
              stem);
    FRL_TRY(REGION_NEW(region, items, ml_length(&list)));
    if (ml_length(&list) > 0)
        dtype_convert(FRL_FLOAT64, items, list.dtype, list.data, ml_length(&list));
    *out = (struct real_list){items, (size_t)ml_length(&list)};
    return FRL_OK;
}

frl_status ml_check_count(const char *name, size_t count, size_t expected)
{
    FRL_CHECK(count == expected, FRL_BAD_MODEL,
              "the attribute \"%s\" has %zu entries, and needs %zu", name, count, expected);
    return FRL_OK;
}

frl_status ml_rows(const struct view *input, int64_t *out)
{
    OP_CHECK(input->shape.rank == 1 || input->shape.rank == 2,
             "the input must be [rows,features] or [features], not %s",
             shape_format(&input->shape).text);
    *out = input->shape.rank == 2 ? input->shape.dims[0] : 1;
    return FRL_OK;
}
