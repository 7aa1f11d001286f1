/* Sequence offsets (LoD). The model sees only the last level, and only where it has a port for it.
 * The rest travels beside the run, from an input to the outputs that keep its rows. */
#include <string.h>

#include "compat/paddle/arrays.h"
#include "compat/paddle/predictor.h"

_Static_assert(sizeof(size_t) == sizeof(int64_t), "offsets go to the model as they are");

static const PD_OneDimArraySize *last_level(const PD_TwoDimArraySize *offsets)
{
    return offsets->data[offsets->size - 1];
}

static size_t end_of(const PD_OneDimArraySize *level)
{
    return level->data[level->size - 1];
}

frl_status offsets_check(const PD_TwoDimArraySize *offsets)
{
    for (size_t i = 0; i < offsets->size; i++) {
        const PD_OneDimArraySize *level = offsets->data ? offsets->data[i] : NULL;

        FRL_CHECK(level && level->size > 0 && level->data, FRL_INVALID_ARGUMENT,
                  "level %zu is empty", i);
        FRL_CHECK(level->data[0] == 0, FRL_INVALID_ARGUMENT,
                  "level %zu starts at %zu, not at 0. Lengths of 3 and 1 are the offsets {0, 3, 4}",
                  i, level->data[0]);
        for (size_t j = 1; j < level->size; j++)
            FRL_CHECK(level->data[j] >= level->data[j - 1], FRL_INVALID_ARGUMENT,
                      "level %zu falls from %zu to %zu", i, level->data[j - 1], level->data[j]);
        FRL_CHECK(i == 0 || end_of(offsets->data[i - 1]) == level->size - 1, FRL_INVALID_ARGUMENT,
                  "level %zu ends at %zu, but the next has %zu sequence(s)", i - 1,
                  end_of(offsets->data[i - 1]), level->size - 1);
    }
    return FRL_OK;
}

static void offsets_cleanup(PD_TwoDimArraySize **offsets)
{
    PD_TwoDimArraySizeDestroy(*offsets);
}

frl_status offsets_copy(const PD_TwoDimArraySize *offsets, size_t levels, PD_TwoDimArraySize **out)
{
    __attribute__((cleanup(offsets_cleanup))) PD_TwoDimArraySize *copy = NULL;

    FRL_TRY(ARRAY_NEW(copy, levels));
    for (size_t i = 0; i < levels; i++) {
        const PD_OneDimArraySize *level = offsets->data[i];

        FRL_TRY(ARRAY_NEW(copy->data[i], level->size));
        memcpy(copy->data[i]->data, level->data, level->size * sizeof *level->data);
    }
    *out = FRL_MOVE(copy);
    return FRL_OK;
}

frl_status offsets_feed(struct pd_predictor *predictor, size_t input)
{
    const struct slot *feed = &predictor->feeds[input];
    const size_t port = predictor->loaded->inputs.offsets_ports[input];

    FRL_CHECK(!feed->has_bad_offsets, FRL_INVALID_ARGUMENT, "they were refused. Set them again");
    if (!feed->offsets)
        return port ? frl_tensor_create_absent(&predictor->inputs[port]) : FRL_OK;
    const PD_OneDimArraySize *level = last_level(feed->offsets);

    FRL_CHECK(feed->rank > 0, FRL_INVALID_ARGUMENT, "a scalar has no rows");
    FRL_CHECK(end_of(level) == (size_t)feed->shape[0], FRL_INVALID_ARGUMENT,
              "they end at %zu, but it has %" PRId64 " row(s)", end_of(level), feed->shape[0]);
    return port ? frl_tensor_wrap(FRL_INT64, &(int64_t){(int64_t)level->size}, 1, level->data,
                                  &predictor->inputs[port])
                : FRL_OK;
}

/* The model made `level`. If it is an input's last, that input's outer levels still hold. */
static frl_status keep_outer_levels(const struct pd_predictor *predictor, PD_OneDimArraySize *level,
                                    PD_TwoDimArraySize **out)
{
    for (size_t i = 0; i < predictor->loaded->inputs.count; i++) {
        const PD_TwoDimArraySize *given = predictor->feeds[i].offsets;

        if (given && last_level(given)->size == level->size &&
            memcmp(last_level(given)->data, level->data, level->size * sizeof *level->data) == 0)
            return offsets_copy(given, given->size, out);
    }
    return offsets_copy(&(PD_TwoDimArraySize){1, &level}, 1, out);
}

/* The model made none. Where it does not read an input's offsets, it works row by row; where it
 * does, a row for each sequence means that it has pooled the last level away. */
static frl_status pass_through(const struct pd_predictor *predictor, size_t rows,
                               PD_TwoDimArraySize **out)
{
    for (size_t i = 0; i < predictor->loaded->inputs.count; i++) {
        const PD_TwoDimArraySize *given = predictor->feeds[i].offsets;
        const size_t levels =
            given ? given->size - (predictor->loaded->inputs.offsets_ports[i] != 0) : 0;

        if (levels > 0 && end_of(given->data[levels - 1]) == rows)
            return offsets_copy(given, levels, out);
    }
    return FRL_OK;
}

frl_status offsets_fetch(struct pd_predictor *predictor, size_t output,
                         const frl_tensor_info *result)
{
    const size_t port = predictor->loaded->outputs.offsets_ports[output];
    PD_TwoDimArraySize **out = &predictor->results[output].offsets;
    frl_tensor_info made = FRL_SIZED(frl_tensor_info);

    if (!port)
        return result->rank > 0 ? pass_through(predictor, (size_t)result->shape[0], out) : FRL_OK;
    FRL_TRY(frl_tensor_get_info(predictor->outputs[port], &made));
    if (made.kind != FRL_KIND_DENSE || made.dtype != FRL_INT64 || made.count == 0)
        return FRL_OK;
    return keep_outer_levels(predictor, &(PD_OneDimArraySize){made.count, made.data}, out);
}
