/* Upper and lower case, one character for one, whatever the process's locale. */
#ifndef FRL_OPS_TEXT_LETTER_CASE_H
#define FRL_OPS_TEXT_LETTER_CASE_H

#include <ferrule/tensor.h>

#include "base/containers/region.h"

enum letter_case {
    CASE_UNCHANGED,
    CASE_LOWER,
    CASE_UPPER
};

uint32_t change_case(uint32_t character, bool to_upper);

/* The result is `text` itself for CASE_UNCHANGED. Otherwise it is in `region`, and `text` must be
 * UTF-8. */
frl_status letter_case_apply(enum letter_case wanted, frl_string text, struct region *region,
                             frl_string *out);

#endif
