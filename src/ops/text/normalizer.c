/* StringNormalizer: drops the elements that are stop words, and changes the case of the rest. */
#include <string.h>

#include "base/containers/map.h"
#include "ops/op.h"
#include "ops/text/letter_case.h"

struct normalizer_params {
    int action;                /* an enum letter_case */
    enum letter_case compared; /* how a word is written to look it up */
    struct map stop_words;
};

/* These languages pair the dotted and dotless i in their own way. */
static bool is_turkic(const char *locale)
{
    return strcspn(locale, "_-.") == 2 &&
           (strncmp(locale, "tr", 2) == 0 || strncmp(locale, "az", 2) == 0);
}

static frl_status normalizer_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const actions[] = {"NONE", "LOWER", "UPPER", NULL};
    struct normalizer_params *normalizer = params;
    struct string_list words = {0};
    const char *locale = "";
    bool case_sensitive = false;

    FRL_TRY(attribute_choice(node, "case_change_action", actions, &normalizer->action));
    FRL_TRY(attribute_bool(node, "is_case_sensitive", &case_sensitive));
    FRL_TRY(attribute_string(node, "locale", &locale));
    FRL_TRY(attribute_strings(node, "stopwords", &words));
    normalizer->compared = case_sensitive || words.count == 0 ? CASE_UNCHANGED : CASE_LOWER;
    FRL_CHECK(!is_turkic(locale) ||
                  (normalizer->action == CASE_UNCHANGED && normalizer->compared == CASE_UNCHANGED),
              FRL_UNSUPPORTED, "changing case in the locale \"%s\" is not supported", locale);
    for (size_t i = 0; i < words.count; i++) {
        frl_string word = {0};

        FRL_TRY(letter_case_apply(normalizer->compared, words.items[i], region, &word),
                "stop word %zu", i);
        FRL_TRY(map_put(region, &normalizer->stop_words, word.data, word.length, normalizer));
    }
    return FRL_OK;
}

static frl_status normalizer_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                      struct tensor **outputs)
{
    REGION_SCOPE(region);
    const struct normalizer_params *normalizer = call->params;
    const frl_string *strings = call->inputs[0].data;
    struct shape shape = call->inputs[0].shape;
    int64_t total = shape_count(&shape);
    frl_string *kept = NULL;
    int64_t count = 0;

    OP_CHECK(shape.rank == 1 || (shape.rank == 2 && shape.dims[0] == 1),
             "the input must be [words] or [1,words], not %s", shape_format(&shape).text);
    FRL_TRY(REGION_NEW(&region, kept, total + 1));
    for (int64_t i = 0; i < total; i++) {
        frl_string word = {0};

        FRL_TRY(letter_case_apply(normalizer->compared, strings[i], &region, &word));
        if (!map_get(&normalizer->stop_words, word.data, word.length))
            FRL_TRY(letter_case_apply((enum letter_case)normalizer->action, strings[i], &region,
                                      &kept[count++]));
    }
    /* With no word left, the output is one empty string. */
    shape.dims[shape.rank - 1] = max64(count, 1);
    FRL_TRY(tensor_create(FRL_STRING, &shape, &outputs[0]));
    memcpy(outputs[0]->view.data, kept, view_bytes(&outputs[0]->view));
    return tensor_own_strings(outputs[0]);
}

const struct op op_string_normalizer = {
    .name = "StringNormalizer",
    .since = 10,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_STRING),
    .params_size = sizeof(struct normalizer_params),
    .parse = normalizer_parse,
    .evaluate = normalizer_evaluate,
};
