/* Sequences and optional values. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(concat_from_sequence) \
    ROW(optional) \
    ROW(optional_get_element) \
    ROW(optional_has_element) \
    ROW(sequence_at) \
    ROW(sequence_construct) \
    ROW(sequence_empty) \
    ROW(sequence_erase) \
    ROW(sequence_insert) \
    ROW(sequence_length) \
    ROW(split_to_sequence)
/* clang-format on */

OP_FAMILY(sequence);
