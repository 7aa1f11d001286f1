/* The classification extension: an output's best elements, as strings "value:index", or
 * "value:index:label". */
#include <stdio.h>
#include <string.h>

#include "extension/top_k.h"
#include "serve/protocol/codec.h"

static uint64_t key_of(struct number number)
{
    if (number.kind == NUMBER_REAL)
        return key_of_real(number.real);
    return number.kind == NUMBER_SIGNED ? key_of_integer(number.integer) : number.natural;
}

static frl_status write_class(struct number number, int64_t index, const struct lines *labels,
                              struct region *region, frl_string *out)
{
    const char *label = (size_t)index < labels->count ? labels->items[index] : "";
    char text[400] = "", *whole = NULL;

    if (number.kind == NUMBER_REAL)
        text_append(text, sizeof text, "%f", number.real);
    else if (number.kind == NUMBER_SIGNED)
        text_append(text, sizeof text, "%" PRId64, number.integer);
    else
        text_append(text, sizeof text, "%" PRIu64, number.natural);
    text_append(text, sizeof text, ":%" PRId64 "%s", index, *label ? ":" : "");
    FRL_TRY(REGION_NEW(region, whole, strlen(text) + strlen(label) + 1));
    *out = (frl_string){whole, (size_t)(stpcpy(stpcpy(whole, text), label) - whole)};
    return FRL_OK;
}

/* Where no settings say, the first axis is the batch, unless that would leave one class, as in
 * [1000,1,1], and no input has so many rows. */
static bool has_batch(const struct array *output, const struct inference *inference)
{
    struct array input;

    if (output->rank < 2 || output->count != (size_t)output->shape[0] || output->count <= 1)
        return output->rank >= 2;
    for (size_t i = 0; i < inference->input_count; i++) {
        if (array_of_tensor(inference->inputs[i], &input) == FRL_OK && input.rank > 0 &&
            input.shape[0] == output->shape[0])
            return true;
    }
    return false;
}

static frl_status classify(struct array *output, int64_t classes, bool is_batch,
                           const struct lines *labels, struct region *region)
{
    const int64_t rows = is_batch ? output->shape[0] : 1;
    FRL_BUFFER(struct scored) *scores = NULL;
    frl_string *strings = NULL;
    int64_t length = 1;

    FRL_CHECK(output->dtype != FRL_STRING, FRL_INVALID_ARGUMENT,
              "only numbers have a classification");
    for (size_t axis = is_batch; axis < output->rank; axis++) {
        if (__builtin_mul_overflow(length, output->shape[axis], &length))
            length = INT64_MAX; /* of an empty output */
    }
    classes = min64(classes, length);
    FRL_TRY(MEMORY_NEW(scores, rows ? length : 0));
    FRL_TRY(REGION_NEW(region, strings, rows * classes));
    for (int64_t row = 0; length > 0 && row < rows; row++) {
        for (int64_t i = 0; i < length; i++)
            scores[i] = (struct scored){key_of(array_number(output, row * length + i)), (size_t)i};
        top_k(scores, (size_t)length, (size_t)classes);
        for (int64_t i = 0; i < classes; i++) {
            const int64_t index = (int64_t)scores[i].index;

            FRL_TRY(write_class(array_number(output, row * length + index), index, labels, region,
                                &strings[row * classes + i]));
        }
    }
    *output = (struct array){.dtype = FRL_STRING,
                             .rank = 1 + is_batch,
                             .shape = {is_batch ? rows : classes, classes},
                             .count = (size_t)(rows * classes),
                             .data = strings};
    return FRL_OK;
}

frl_status response_classify(const struct response *response, struct region *region)
{
    const struct inference *inference = response->inference;

    for (size_t i = 0; i < inference->output_count; i++) {
        const struct port *port = &response->signature->outputs.items[inference->outputs[i].index];
        struct array *output = &response->outputs[i];

        if (!inference->outputs[i].classes || output->dtype == FRL_UNDEFINED)
            continue;
        const bool is_batch = response->signature->most_rows > 0
                                  ? output->rank > 0
                                  : !port->listing && has_batch(output, inference);

        FRL_TRY(classify(output, inference->outputs[i].classes, is_batch, &port->labels, region),
                "output \"%s\"", port->info.name);
    }
    return FRL_OK;
}
