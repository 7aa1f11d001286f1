/* An operator's attributes. */
#include "formats/paddle/translation/op.h"

#include <string.h>

frl_status paddle_add_int(struct region *region, struct paddle_attribute *attribute, int64_t number)
{
    FRL_TRY(LIST_PUSH(region, attribute->ints, number));
    return LIST_PUSH(region, attribute->reals, (double)number);
}

frl_status paddle_add_real(struct region *region, struct paddle_attribute *attribute, double number)
{
    int64_t whole = 0;

    dtype_convert(FRL_INT64, &whole, FRL_FLOAT64, &number, 1);
    FRL_TRY(LIST_PUSH(region, attribute->ints, whole));
    return LIST_PUSH(region, attribute->reals, number);
}

const struct paddle_attribute *paddle_find_attribute(const struct paddle_op *op, const char *name)
{
    for (size_t i = 0; i < op->attributes.count; i++) {
        if (strcmp(op->attributes.items[i].name, name) == 0)
            return &op->attributes.items[i];
    }
    return NULL;
}
