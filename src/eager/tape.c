/* Making, checking and freeing the record's nodes. */
#include "eager/tape.h"

#include <string.h>

/* A chain can be millions long, so this works through a list and does not recurse. */
static void node_destroy(struct object *object)
{
    for (struct tape_node *node = (struct tape_node *)object, *next = NULL; node; node = next) {
        next = node->next_dead;
        for (size_t i = 0; i < node->count; i++) {
            struct tape_node *input = node->edges[i].node;

            object_drop(node->edges[i].value.tensor);
            if (input && atomic_fetch_sub(&input->object.references, 1) == 1) {
                input->next_dead = next;
                next = input;
            }
        }
        object_drop(node->result.tensor);
        object_drop(node->gradient);
        memory_free(node);
    }
}

static frl_status node_create(size_t count, struct tape_node **out)
{
    *out = memory_zeroed(1, sizeof **out + count * sizeof(struct edge));
    if (!*out)
        return FRL_OUT_OF_MEMORY;
    object_init(&(*out)->object, node_destroy);
    (*out)->count = count;
    return FRL_OK;
}

frl_status tape_leaf(struct tape_node **out)
{
    FRL_TRY(node_create(0, out));
    (*out)->keeps_gradient = true;
    return FRL_OK;
}

/* Each step is one-to-one, so a change to a single word always shows. */
static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * 0x9E3779B97F4A7C15U;
    return state ^ state >> 29;
}

static frl_status fingerprint(struct tensor *tensor, uint64_t *out)
{
    FRL_AUTO(tensor) *plain = NULL;
    uint64_t lanes[4] = {1, 2, 3, 4}, words[COUNT_OF(lanes)];

    FRL_TRY(tensor_make_plain(tensor, NULL, &plain));
    for (size_t done = 0, bytes = view_bytes(&plain->view); done < bytes; done += sizeof words) {
        if (bytes - done >= sizeof words)
            memcpy(words, (const char *)plain->view.data + done, sizeof words);
        else
            memcpy(memset(words, 0, sizeof words), (const char *)plain->view.data + done,
                   bytes - done);
        for (size_t i = 0; i < COUNT_OF(lanes); i++)
            lanes[i] = mix(lanes[i], words[i]);
    }
    *out = mix(mix(mix(mix(0, lanes[0]), lanes[1]), lanes[2]), lanes[3]);
    return FRL_OK;
}

static bool goes_back(const struct rule *rule, const struct traced *inputs, size_t index)
{
    return inputs[index].node && (rule->spread || rule->gradients[index]);
}

static frl_status keep_if_read(const struct tape_node *node, size_t place, struct tensor *tensor,
                               struct kept_value *out)
{
    const struct rule *rule = node->settings.rule;

    for (size_t i = 0; !rule->spread && i < node->count; i++) {
        if (node->edges[i].node && formula_reads(rule->gradients[i], place)) {
            out->tensor = object_retain(tensor);
            return fingerprint(tensor, &out->fingerprint);
        }
    }
    return FRL_OK;
}

static frl_status record(const struct settings *settings, const struct traced *inputs, size_t count,
                         struct traced *result)
{
    FRL_TRY(node_create(count, &result->node));
    struct tape_node *node = result->node;

    node->settings = *settings;
    for (size_t i = 0; i < count; i++) {
        node->edges[i].node =
            goes_back(settings->rule, inputs, i) ? object_retain(inputs[i].node) : NULL;
        node->edges[i].type = inputs[i].tensor->view;
    }
    for (size_t i = 0; i < count; i++)
        FRL_TRY(keep_if_read(node, i, inputs[i].tensor, &node->edges[i].value));
    return keep_if_read(node, FORMULA_RESULT, result->tensor, &node->result);
}

frl_status tape_apply(struct formula_cache *formulas, const struct settings *settings,
                      const struct traced *inputs, size_t count, struct traced *out)
{
    FRL_BUFFER(struct rule_input) *operands = NULL;
    TRACED(result);
    bool recorded = false;

    FRL_TRY(MEMORY_NEW(operands, count));
    for (size_t i = 0; i < count; i++) {
        operands[i] = (struct rule_input){inputs[i].tensor, inputs[i].tensor->view};
        recorded |= goes_back(settings->rule, inputs, i);
    }
    FRL_TRY(rule_compute(&(struct rule_call){formulas, settings, operands, count}, &result.tensor));
    if (recorded && dtype_in(result.tensor->view.dtype, DTYPES_FLOAT))
        FRL_TRY(record(settings, inputs, count, &result));
    /* Last, since `out` may be one of the inputs. */
    traced_drop(out);
    *out = (struct traced){FRL_MOVE(result.tensor), FRL_MOVE(result.node)};
    return FRL_OK;
}

struct tensor *tape_kept(const struct tape_node *node, const struct kept_value *value)
{
    LOCK_SCOPE(node);

    return object_retain(value->tensor);
}

bool tape_is_spent(const struct tape_node *node)
{
    LOCK_SCOPE(node);

    return node->spent;
}

frl_status tape_check(const struct tape_node *node)
{
    for (size_t i = 0; i <= node->count; i++) {
        const struct kept_value *value = i < node->count ? &node->edges[i].value : &node->result;
        FRL_AUTO(tensor) *tensor = tape_kept(node, value);
        uint64_t now = 0;

        if (!tensor)
            continue;
        FRL_TRY(fingerprint(tensor, &now));
        FRL_CHECK(now == value->fingerprint, FRL_INVALID_ARGUMENT,
                  "the %s of %s, %s, has been overwritten, and its gradient needs the old value. "
                  "Update a copy, or run backward first",
                  i < node->count ? "input" : "result", node->settings.rule->name,
                  tensor_format(tensor).text);
    }
    FRL_CHECK(!tape_is_spent(node), FRL_INVALID_ARGUMENT,
              "an earlier backward pass has freed what %s kept. Give that one retain_graph",
              node->settings.rule->name);
    return FRL_OK;
}

static struct tensor *take_kept(struct tape_node *node, struct kept_value *value)
{
    LOCK_SCOPE(node);

    node->spent |= value->tensor != NULL;
    return FRL_MOVE(value->tensor);
}

void tape_spend(struct tape_node *node)
{
    for (size_t i = 0; i < node->count; i++)
        object_drop(take_kept(node, &node->edges[i].value));
    object_drop(take_kept(node, &node->result));
}

struct tensor *tape_gradient(const struct tape_node *node)
{
    LOCK_SCOPE(node);

    return object_retain(node->gradient);
}

static struct tensor *exchange_gradient(struct tape_node *node, struct tensor *gradient)
{
    LOCK_SCOPE(node);
    struct tensor *previous = node->gradient;

    node->gradient = gradient;
    return previous;
}

void tape_set_gradient(struct tape_node *node, struct tensor *gradient)
{
    object_drop(exchange_gradient(node, gradient));
}
