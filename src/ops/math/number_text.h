/* Reading a number from a string element, the same in every locale. */
#ifndef FRL_OPS_MATH_NUMBER_TEXT_H
#define FRL_OPS_MATH_NUMBER_TEXT_H

#include <ferrule/tensor.h>

struct parsed_number {
    double real;
    /* Whether it is only digits that fit in 64 bits. `integer` then has those bits exactly. */
    bool is_integer;
    int64_t integer;
};

/* Takes decimal and scientific notation, and "inf", "infinity" and "nan" in any case, each with an
 * optional sign and with spaces around it. */
frl_status number_from_text(frl_string text, struct parsed_number *out);

#endif
