/* Finding the plan for a segment's inputs, by their key. */
#include <string.h>

#include "plan/plan.h"

enum {
    SHORT_KEY_WORDS = 128,
    /* After so many tries in a row at one kind of growth, it is tried only now and then. */
    MOST_REFUSALS = 3,
    RETRY_INTERVAL = 64
};

static size_t value_words(const struct segment_input *input, const struct tensor *tensor)
{
    return input->keyed ? (size_t)ceil_div((int64_t)view_bytes(&tensor->view), sizeof(int64_t)) : 0;
}

static size_t key_length(const struct segment *segment, struct tensor *const *inputs)
{
    size_t length = segment->outputs.count;

    for (size_t i = 0; i < segment->inputs.count; i++)
        length += 1 + (size_t)inputs[i]->view.shape.rank * (inputs[i]->plain ? 1 : 2) +
                  value_words(&segment->inputs.items[i], inputs[i]);
    return length;
}

/* For each input a head, its sizes, its strides if it is not plain, and its elements if it is
 * keyed; then a word for each output. */
static void write_key(const struct plan_key *key, int64_t *next)
{
    const struct segment *segment = key->segment;

    for (size_t i = 0; i < segment->inputs.count; i++) {
        const struct tensor *tensor = key->inputs[i];
        const struct view *view = &tensor->view;
        size_t words = value_words(&segment->inputs.items[i], tensor);

        *next++ = (int64_t)tensor->room_axis << 24 | view->dtype << 16 | view->shape.rank << 8 |
                  !tensor->plain << 1 | (tensor->space != NULL);
        for (int axis = 0; axis < view->shape.rank; axis++)
            *next++ = view->shape.dims[axis];
        for (int axis = 0; !tensor->plain && axis < view->shape.rank; axis++)
            *next++ = tensor->layout.strides[axis];
        if (words > 0) {
            next[words - 1] = 0;
            memcpy(next, view->data, view_bytes(view));
            next += words;
        }
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        *next++ = (int64_t)key->wishes[i].overwritten << 8 | key->wishes[i].placement;
}

/* Whether all the words in which the key differs from an earlier one do so by the same amount, as a
 * decoder's lengths do. If so, it writes the key that has each of them 1 larger. */
static bool find_growth(const struct plan_key *key, const struct cached_plan *earlier,
                        int64_t *later, uint64_t *kind)
{
    uint64_t distance = 0;

    if (earlier->key_length != key->length)
        return false;
    for (size_t i = 0; i < key->length; i++) {
        const uint64_t own = (uint64_t)key->words[i] - (uint64_t)earlier->key[i];

        if (own &&
            ((distance && own != distance) || key->words[i] < 0 || key->words[i] >= INT32_MAX))
            return false;
        distance = own ? own : distance;
        later[i] = key->words[i] + (own != 0);
        *kind = own ? *kind * 31 + i + 1 : *kind;
    }
    return distance != 0;
}

/* Stand-ins for the inputs of a key whose sizes, or lone integers, are those of `words`. */
static frl_status grow_inputs(const struct plan_key *key, int64_t *words, struct region *scratch,
                              struct tensor ***out)
{
    const struct segment *segment = key->segment;
    struct tensor *tensors = NULL;

    FRL_TRY(REGION_NEW(scratch, *out, segment->inputs.count));
    FRL_TRY(REGION_NEW(scratch, tensors, segment->inputs.count));
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const struct tensor *given = key->inputs[i];
        const bool is_keyed = segment->inputs.items[i].keyed;
        struct view *view = &tensors[i].view;

        tensors[i] = (struct tensor){.view = given->view,
                                     .layout = given->layout,
                                     .plain = given->plain,
                                     .space = given->space,
                                     .room_axis = given->room_axis};
        words++;
        for (int axis = 0; !is_keyed && axis < view->shape.rank; axis++) {
            if (given->plain || axis + 1 == given->room_axis)
                view->shape.dims[axis] = words[axis];
        }
        words += (size_t)view->shape.rank * (given->plain ? 1 : 2);
        if (is_keyed && dtype_in(view->dtype, DTYPES_INDEX) && shape_count(&view->shape) == 1)
            view->data = words;
        words += value_words(&segment->inputs.items[i], given);
        (*out)[i] = &tensors[i];
    }
    return FRL_OK;
}

/* Leaves `*out` NULL if the segment is to be planned for its exact shapes; and `*refusals` as that
 * plan is to remember them. */
static frl_status try_growth(const struct program *program, const struct plan_key *key,
                             const struct plan *earlier, struct growth_refusals *refusals,
                             struct plan **out)
{
    REGION_SCOPE(scratch);
    struct plan_key keys[2] = {*key, *key};
    struct tensor **inputs = NULL;
    int64_t *words = NULL;
    uint64_t kind = 0;

    FRL_TRY(REGION_NEW(&scratch, words, 2 * key->length));
    if (!find_growth(key, &earlier->cached, words, &kind))
        return FRL_OK;
    *refusals = (struct growth_refusals){
        kind, kind == earlier->refusals.kind ? earlier->refusals.count + 1 : 1};
    if (refusals->count > MOST_REFUSALS && refusals->count % RETRY_INTERVAL != 0)
        return FRL_OK;
    FRL_TRY(grow_inputs(key, words, &scratch, &inputs));
    keys[1].inputs = inputs;
    keys[1].words = words;
    /* If anything else differed, the stand-ins have another key. */
    write_key(&keys[1], words + key->length);
    if (memcmp(words, words + key->length, key->length * sizeof *words) != 0)
        return FRL_OK;
    const frl_status status = plan_create(program, keys, 2, out);

    /* Its arena is for the greatest length, which must not be what makes a run pass its limit. */
    if (status == FRL_OK && !budget_is_ample((*out)->host_bytes))
        object_drop(FRL_MOVE(*out));
    return status == FRL_OUT_OF_MEMORY ? status : FRL_OK;
}

/* Growth shows against the caller's own last plan; or, for a caller that takes any predictor of a
 * pool, against the segment's. */
static frl_status add_plan(const struct program *program, const struct plan_key *key,
                           const struct plan *own, struct plan **out)
{
    const bool may_grow =
        key->segment->attends && !program->options.reference && !program->options.checkable;
    FRL_AUTO(plan) *newest =
        may_grow ? (struct plan *)plan_cache_newest(key->segment->plans) : NULL;
    struct growth_refusals refusals = {0};

    if (may_grow && own)
        FRL_TRY(try_growth(program, key, own, &refusals, out));
    if (newest && newest != own && refusals.count == 0)
        FRL_TRY(try_growth(program, key, newest, &refusals, out));
    if (!*out) {
        FRL_TRY(plan_create(program, key, 1, out));
        (*out)->refusals = refusals;
    }
    object_drop(plan_cache_insert(key->segment->plans, &(*out)->cached));
    return FRL_OK;
}

static bool serves(const struct plan *plan, const struct plan_key *key, int64_t *growth)
{
    return plan_fits_key(&plan->cached, key->words, key->length, growth) &&
           plan_guards_hold(plan, *growth);
}

frl_status plan_for_inputs(const struct program *program, const struct segment *segment,
                           struct tensor *const *inputs, const struct output_wish *wishes,
                           struct plan **out, int64_t *growth)
{
    FRL_BUFFER(int64_t) *long_key = NULL;
    int64_t short_key[SHORT_KEY_WORDS];
    struct plan_key key = {.segment = segment,
                           .inputs = inputs,
                           .wishes = wishes,
                           .words = short_key,
                           .length = key_length(segment, inputs)};

    if (key.length > SHORT_KEY_WORDS) {
        FRL_TRY(MEMORY_NEW(long_key, key.length));
        key.words = long_key;
    }
    write_key(&key, long_key ? long_key : short_key);
    const bool is_own =
        *out && (*out)->program_serial == program->serial && (*out)->segment == segment;

    if (is_own && serves(*out, &key, growth))
        return FRL_OK;
    FRL_AUTO(plan) *last = FRL_MOVE(*out);

    *out = (struct plan *)plan_cache_find(segment->plans, key.words, key.length);
    if (*out && serves(*out, &key, growth))
        return FRL_OK;
    object_drop(FRL_MOVE(*out));
    *growth = 0;
    return add_plan(program, &key, is_own ? last : NULL, out);
}
