/* Finding the plan for a segment's inputs, by their key. */
#include <string.h>

#include "plan/plan.h"

enum {
    SHORT_KEY_WORDS = 128
};

static size_t value_words(const struct stage_input *input, const struct tensor *tensor)
{
    return input->keyed ? (size_t)ceil_div((int64_t)view_bytes(&tensor->view), sizeof(int64_t)) : 0;
}

void plan_key_read(const struct plan_key *key, size_t index, void *out)
{
    const struct view *view = &key->inputs[index]->view;
    const struct room *room = key->stage->inputs.items[index].rooms;
    int64_t capacity = INT32_MAX;

    memcpy(out, view->data, view_bytes(view));
    if (!room || !dtype_in(view->dtype, DTYPES_INDEX) || shape_count(&view->shape) != 1)
        return;
    for (; room; room = room->next) {
        const struct shape *cache = &key->inputs[room->input]->view.shape;

        capacity = min64(capacity, room->axis < cache->rank ? cache->dims[room->axis] : 0);
    }
    element_set_int(view->dtype, out, 0, max64(element_get_int(view->dtype, out, 0), capacity));
}

static void write_key(const struct plan_key *key, int64_t *next)
{
    const struct stage *stage = key->stage;

    for (size_t i = 0; i < stage->inputs.count; i++) {
        const struct view *view = &key->inputs[i]->view;
        size_t words = value_words(&stage->inputs.items[i], key->inputs[i]);

        *next++ = (int64_t)view->dtype << 16 | view->shape.rank << 8 | !key->inputs[i]->plain << 1 |
                  (key->inputs[i]->space != NULL);
        for (int axis = 0; axis < view->shape.rank; axis++)
            *next++ = view->shape.dims[axis];
        if (words > 0) {
            next[words - 1] = 0;
            plan_key_read(key, i, next);
            next += words;
        }
    }
    for (size_t i = 0; i < stage->outputs.count; i++)
        *next++ = (int64_t)key->wishes[i].overwritten << 8 | key->wishes[i].placement;
}

frl_status plan_for_inputs(const struct program *program, const struct stage *stage,
                           struct tensor *const *inputs, const struct output_wish *wishes,
                           struct plan **out)
{
    FRL_BUFFER(int64_t) *long_key = NULL;
    int64_t short_key[SHORT_KEY_WORDS];
    struct plan_key key = {stage, inputs, wishes, short_key, stage->outputs.count};

    for (size_t i = 0; i < stage->inputs.count; i++)
        key.length += 1 + (size_t)inputs[i]->view.shape.rank +
                      value_words(&stage->inputs.items[i], inputs[i]);
    if (key.length > SHORT_KEY_WORDS) {
        FRL_TRY(MEMORY_NEW(long_key, key.length));
        key.words = long_key;
    }
    write_key(&key, long_key ? long_key : short_key);
    if (*out && (*out)->program_serial == program->serial && (*out)->stage == stage &&
        plan_has_key(&(*out)->cached, key.words, key.length))
        return FRL_OK;
    object_drop(*out);
    *out = (struct plan *)plan_cache_find(stage->plans, key.words, key.length);
    if (*out)
        return FRL_OK;
    FRL_TRY(plan_create(program, &key, out));
    object_drop(plan_cache_insert(stage->plans, &(*out)->cached));
    return FRL_OK;
}
