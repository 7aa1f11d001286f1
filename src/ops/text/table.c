/* Operators on strings. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(string_concat) \
    ROW(string_normalizer) \
    ROW(string_split) \
    ROW(tfidf_vectorizer)
/* clang-format on */

OP_FAMILY(text);
