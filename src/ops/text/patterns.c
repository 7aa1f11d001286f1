/* The operators that take regular expressions: RegexFullMatch and Tokenizer. */
#include "base/text.h"
#include "ops/index/elements.h"
#include "ops/text/regex.h"

/* Unlike attribute_string's, it may hold a zero byte. */
static frl_status read_text(const struct node *node, const char *name, frl_string *out)
{
    struct string_list texts = {0};

    FRL_TRY(attribute_strings(node, name, &texts));
    FRL_CHECK(texts.count == 1, FRL_BAD_MODEL, "it needs the attribute \"%s\", as one string",
              name);
    *out = texts.items[0];
    return FRL_OK;
}

static frl_status match_parse(const struct node *node, struct region *region, void *params)
{
    frl_string pattern;

    FRL_TRY(read_text(node, "pattern", &pattern));
    return regex_compile(pattern, region, params);
}

static frl_status match_shape(const struct op_call *call)
{
    call->outputs[0] = (struct view){FRL_BOOL, call->inputs[0].shape, NULL};
    return FRL_OK;
}

static frl_status match_run(const struct op_call *call)
{
    REGION_SCOPE(scratch);
    const frl_string *texts = call->inputs[0].data;
    uint8_t *answers = call->outputs[0].data;
    struct regex_matcher *matcher = NULL;
    frl_string found;

    FRL_TRY(regex_start(call->params, &scratch, &matcher));
    for (int64_t i = 0, count = shape_count(&call->inputs[0].shape); i < count; i++)
        answers[i] = regex_search(matcher, texts[i], 0, &found) && found.length == texts[i].length;
    return FRL_OK;
}

const struct op op_regex_full_match = {
    .name = "RegexFullMatch",
    .since = 20,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_STRING),
    .params_size = sizeof(struct regex),
    .parse = match_parse,
    .shape = match_shape,
    .run = match_run,
};

struct tokenizer_params {
    /* None: each character is a token. Separators cut the pieces that those before them left. */
    struct regex *patterns;
    size_t pattern_count;
    bool separates;
    bool marks; /* the start and the end of each text */
    int64_t fewest_characters;
    frl_string padding;
};

static frl_status tokenizer_parse(const struct node *node, struct region *region, void *params)
{
    struct tokenizer_params *tokenizer = params;
    struct string_list patterns = {0};

    tokenizer->separates = attribute_find(node, "separators") != NULL;
    tokenizer->fewest_characters = 1;
    FRL_TRY(attribute_strings(node, tokenizer->separates ? "separators" : "tokenexp", &patterns));
    FRL_TRY(attribute_bool(node, "mark", &tokenizer->marks));
    FRL_TRY(attribute_int(node, "mincharnum", &tokenizer->fewest_characters));
    FRL_TRY(read_text(node, "pad_value", &tokenizer->padding));
    FRL_CHECK(tokenizer->separates ? patterns.count > 0
                                   : patterns.count == 1 && patterns.items[0].length,
              FRL_BAD_MODEL, "it needs separators, or one tokenexp that is not empty");
    const frl_string first = patterns.items[0];
    const bool by_characters =
        patterns.count == 1 &&
        (tokenizer->separates ? first.length == 0 : first.length == 1 && *first.data == '.');

    FRL_CHECK(tokenizer->fewest_characters > 0 &&
                  (!by_characters || tokenizer->fewest_characters == 1),
              FRL_BAD_MODEL, "mincharnum must be above 0, and 1 for tokens of one character");
    tokenizer->pattern_count = by_characters ? 0 : patterns.count;
    FRL_TRY(REGION_NEW(region, tokenizer->patterns, tokenizer->pattern_count));
    for (size_t i = 0; i < tokenizer->pattern_count; i++)
        FRL_TRY(regex_compile(patterns.items[i], region, &tokenizer->patterns[i]));
    return FRL_OK;
}

struct tokenizing {
    const struct tokenizer_params *params;
    struct region *scratch;
    struct regex_matcher **matchers;
    LIST(frl_string) tokens; /* of all the texts */
};

/* Of valid UTF-8. The end of the text counts as one byte. */
static size_t character_length(frl_string text, size_t position)
{
    const uint8_t lead = position < text.length ? (uint8_t)text.data[position] : 0;

    return 1U + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
}

static bool is_long_enough(const struct tokenizing *job, frl_string token)
{
    int64_t missing = job->params->fewest_characters;

    for (size_t position = 0; position < token.length && missing > 0; missing--)
        position += character_length(token, position);
    return missing == 0;
}

static frl_status add_matches(struct tokenizing *job, frl_string text)
{
    frl_string found;

    for (size_t from = 0; regex_search(job->matchers[0], text, from, &found);) {
        const bool is_token = is_long_enough(job, found);

        if (is_token)
            FRL_TRY(LIST_PUSH(job->scratch, job->tokens, found));
        from = (size_t)(found.data - text.data);
        from += is_token ? found.length : character_length(text, from);
    }
    return FRL_OK;
}

/* An empty separator takes the next character with it, as in ONNX Runtime. */
static frl_status add_pieces(struct tokenizing *job, struct regex_matcher *separator,
                             frl_string text)
{
    for (size_t from = 0; from < text.length;) {
        frl_string found = {text.data + text.length, 0};

        regex_search(separator, text, from, &found);
        const frl_string piece = {text.data + from, (size_t)(found.data - text.data) - from};

        if (is_long_enough(job, piece))
            FRL_TRY(LIST_PUSH(job->scratch, job->tokens, piece));
        from += piece.length;
        from += found.length ? found.length : character_length(text, from);
    }
    return FRL_OK;
}

static frl_status add_separated(struct tokenizing *job, frl_string text)
{
    const size_t first = job->tokens.count;

    FRL_TRY(LIST_PUSH(job->scratch, job->tokens, text));
    for (size_t level = 0; level < job->params->pattern_count; level++) {
        const size_t end = job->tokens.count;

        for (size_t i = first; i < end; i++)
            FRL_TRY(add_pieces(job, job->matchers[level], job->tokens.items[i]));
        memmove(job->tokens.items + first, job->tokens.items + end,
                (job->tokens.count - end) * sizeof text);
        job->tokens.count -= end - first;
    }
    return FRL_OK;
}

static frl_status add_tokens(struct tokenizing *job, frl_string text)
{
    for (size_t position = 0, length = 0; position < text.length; position += length) {
        uint32_t character = (uint8_t)text.data[position];

        length = character < ASCII_COUNT
                     ? 1
                     : utf8_decode(text.data + position, text.length - position, &character);
        OP_CHECK(length, "it is not UTF-8 at byte %zu", position);
        if (job->params->pattern_count == 0)
            FRL_TRY(
                LIST_PUSH(job->scratch, job->tokens, (frl_string){text.data + position, length}));
    }
    if (job->params->pattern_count == 0 || text.length == 0)
        return FRL_OK;
    return job->params->separates ? add_separated(job, text) : add_matches(job, text);
}

static void write_row(const struct tokenizer_params *params, const frl_string *tokens,
                      int64_t count, frl_string *row, int64_t width)
{
    for (int64_t i = 0; i < width; i++)
        row[i] = i >= params->marks && i - params->marks < count ? tokens[i - params->marks]
                                                                 : params->padding;
    if (params->marks) {
        row[0] = (frl_string){"\2", 1};
        row[count + 1] = (frl_string){"\3", 1};
    }
}

static frl_status tokenizer_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                     struct tensor **outputs)
{
    REGION_SCOPE(scratch);
    struct tokenizing job = {call->params, &scratch};
    struct shape shape = call->inputs[0].shape;
    const int64_t count = shape_count(&shape);
    int64_t *starts = NULL, width = 0;

    FRL_TRY(REGION_NEW(&scratch, starts, count + 1));
    FRL_TRY(REGION_NEW(&scratch, job.matchers, job.params->pattern_count));
    for (size_t i = 0; i < job.params->pattern_count; i++)
        FRL_TRY(regex_start(&job.params->patterns[i], &scratch, &job.matchers[i]));
    for (int64_t i = 0; i < count; i++) {
        FRL_TRY(add_tokens(&job, ((const frl_string *)call->inputs[0].data)[i]), "element %" PRId64,
                i);
        starts[i + 1] = (int64_t)job.tokens.count;
        width = max64(width, starts[i + 1] - starts[i]);
    }
    width += width > 0 && job.params->marks ? 2 : 0;
    FRL_TRY(shape_append(&shape, width));
    FRL_TRY(tensor_create_passing(FRL_STRING, &shape, &outputs[0]));
    for (int64_t i = 0; width > 0 && i < count; i++)
        write_row(job.params, job.tokens.items + starts[i], starts[i + 1] - starts[i],
                  (frl_string *)outputs[0]->view.data + i * width, width);
    return tensor_own_strings(outputs[0]);
}

const struct op op_tokenizer = {
    .name = "Tokenizer",
    .domain = "com.microsoft",
    .since = 1,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_STRING),
    .params_size = sizeof(struct tokenizer_params),
    .parse = tokenizer_parse,
    .evaluate = tokenizer_evaluate,
};
