/* Making and freeing plans. */
#include <string.h>

#include "plan/planner.h"

/* Bytes on the stack: enough for the body of a small Loop. */
enum {
    PLANNER_ROOM = 8 << 10
};

static void plan_destroy(struct object *object)
{
    struct plan *plan = (struct plan *)object;

    for (size_t i = 0; i < plan->kept.count; i++)
        object_drop(plan->kept.items[i]);
    region_free(&plan->region);
    memory_free(plan);
}

static size_t count_operands(const struct node *first, const struct node *end)
{
    size_t count = 0;

    for (const struct node *node = first; node != end; node = node->next)
        count += node->input_count + node->output_count + count_operands(node->body.first, NULL);
    return count;
}

/* The table is sized by the segment, so that a graph of very many is planned in linear time. */
static frl_status make_value_table(struct planner *planner, const struct segment *segment)
{
    size_t wanted = segment->partition->graph->value_count, size = 1;

    if (segment->partition->segments.count > 1)
        wanted = (size_t)min64((int64_t)wanted,
                               2 * (int64_t)count_operands(segment->first, segment->end));
    while (size < wanted)
        size *= 2;
    planner->value_mask = size - 1;
    return REGION_NEW(planner->scratch, planner->values, size);
}

static frl_status begin(struct planner *planner, const struct plan_key *key, struct plan **out)
{
    static _Atomic uint64_t serial;
    const struct segment *segment = key->segment;
    int64_t *words = NULL;

    FRL_TRY(MEMORY_NEW(*out, 1));
    struct plan *plan = planner->plan = *out;

    object_init(&plan->cached.object, plan_destroy);
    FRL_TRY(REGION_NEW(&plan->region, words, key->length));
    FRL_TRY(REGION_NEW(&plan->region, plan->outputs, segment->outputs.count));
    plan->later_outputs = plan->outputs;
    plan->serial = ++serial;
    plan->program_serial = planner->program->serial;
    plan->segment = segment;
    plan->cached.key = memcpy(words, key->words, key->length * sizeof *words);
    plan->cached.key_length = key->length;
    plan->base_count = BASE_FIRST_INPUT + segment->inputs.count + segment->outputs.count;
    return make_value_table(planner, segment);
}

static frl_status plan_exactly(struct planner *planner, const struct plan_key *key)
{
    FRL_TRY(planner_bind_inputs(planner, key));
    for (const struct node *node = key->segment->first; node != key->segment->end;
         node = node->next)
        FRL_TRY(plan_node(planner, node));
    return planner_bind_outputs(planner, key);
}

static frl_status plan_for(const struct program *program, const struct plan_key *keys,
                           int key_count, int threads, struct plan **out)
{
    _Alignas(16) char room[PLANNER_ROOM];
    REGION_SCOPE(scratch);
    FRL_AUTO(plan) *plan = NULL;
    FRL_AUTO(plan) *later = NULL;
    struct planner sides[2];

    scratch = (struct region){.next = room, .available = sizeof room};
    for (int side = 0; side < key_count; side++) {
        sides[side] = (struct planner){.program = program,
                                       .partition = keys->segment->partition,
                                       .threads = threads,
                                       .scratch = &scratch};
        FRL_TRY(begin(&sides[side], &keys[side], side ? &later : &plan));
    }
    FRL_TRY(key_count == 1 ? plan_exactly(sides, keys) : plan_growth(sides, keys));
    FRL_TRY(planner_finish(sides));
    *out = FRL_MOVE(plan);
    return FRL_OK;
}

/* A plan that is too small to share is made again for one thread, since its pieces would only cost
 * time. */
frl_status plan_create(const struct program *program, const struct plan_key *keys, int key_count,
                       struct plan **out)
{
    const int threads = pool_threads(program->device->pool);

    FRL_TRY(plan_for(program, keys, key_count, threads, out));
    if (threads == 1 || (*out)->wants_threads || !(*out)->has_large_step)
        return FRL_OK;
    object_drop(FRL_MOVE(*out));
    return plan_for(program, keys, key_count, 1, out);
}
