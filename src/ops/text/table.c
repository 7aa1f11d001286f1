/* Operators on strings. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(regex_full_match) \
    ROW(string_concat) \
    ROW(string_normalizer) \
    ROW(string_split) \
    ROW(tfidf_vectorizer) \
    ROW(tokenizer)
/* clang-format on */

OP_FAMILY(text);
