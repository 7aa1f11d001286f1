/* Between numbers and string elements, the same in every locale. */
#ifndef FRL_OPS_MATH_NUMBER_TEXT_H
#define FRL_OPS_MATH_NUMBER_TEXT_H

#include "base/containers/region.h"
#include "tensor/shape.h"

struct parsed_number {
    double real;
    /* Whether it is only digits that fit in 64 bits. `integer` then has those bits exactly. */
    bool is_integer;
    int64_t integer;
};

/* Takes decimal and scientific notation, and "inf", "infinity" and "nan" in any case, each with an
 * optional sign and with spaces around it. */
frl_status number_from_text(frl_string text, struct parsed_number *out);

/* ONNX Runtime writes floats in two ways. */
enum float_form {
    EIGHT_DIGITS, /* or "NaN", "INF" and "-INF" */
    SIX_DECIMALS
};

/* Element `index` of any real type. The characters are in `region`. */
frl_status number_to_text(const struct view *numbers, int64_t index, enum float_form form,
                          struct region *region, frl_string *out);

#endif
