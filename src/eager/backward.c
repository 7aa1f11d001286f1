/* The backward pass. Its state is its own, so passes over one graph may run side by side. */
#include "base/containers/map.h"
#include "eager/tape.h"
#include "run/tensor_list.h"

struct visit {
    struct tape_node *node; /* also the key */
    struct tensor *gradient;
    bool stopped;       /* as the node was when the pass met it */
    size_t waiting_for; /* users that have not yet passed their gradient on */
};

struct pass {
    struct formula_cache *formulas;
    struct region region;
    struct map by_node;
    LIST(struct visit *) visits;
    LIST(struct visit *) ready;
};

static void pass_end(struct pass *pass)
{
    for (size_t i = 0; i < pass->visits.count; i++)
        object_drop(pass->visits.items[i]->gradient);
    region_free(&pass->region);
}

static frl_status visit_of(struct pass *pass, struct tape_node *node, struct visit **out)
{
    *out = map_get(&pass->by_node, &node, sizeof(void *));
    if (*out)
        return FRL_OK;
    FRL_TRY(REGION_NEW(&pass->region, *out, 1));
    (*out)->node = node;
    (*out)->stopped = node->stopped && pass->visits.count > 0;
    FRL_TRY(LIST_PUSH(&pass->region, pass->visits, *out));
    return map_put(&pass->region, &pass->by_node, &(*out)->node, sizeof(void *), *out);
}

static frl_status count_users(struct pass *pass)
{
    for (size_t next = 0; next < pass->visits.count; next++) {
        const struct tape_node *node = pass->visits.items[next]->node;
        struct visit *input = NULL;

        if (pass->visits.items[next]->stopped)
            continue;
        FRL_TRY(tape_check(node));
        for (size_t i = 0; i < node->count; i++) {
            if (!node->edges[i].node)
                continue;
            FRL_TRY(visit_of(pass, node->edges[i].node, &input));
            input->waiting_for++;
        }
    }
    return FRL_OK;
}

/* Replaces `*sum`, which may be NULL. */
static frl_status add_to(struct pass *pass, struct tensor **sum, struct tensor *term)
{
    FRL_AUTO(tensor) *before = FRL_MOVE(*sum);
    const struct rule_input terms[] = {{before}, {term}};
    const struct settings add = {rule_for(FRL_OP_ADD)};

    if (before)
        return rule_compute(&(struct rule_call){pass->formulas, &add, terms, 2}, sum);
    *sum = object_retain(term);
    return FRL_OK;
}

static frl_status input_gradients(struct pass *pass, const struct visit *visit, struct tensor **out)
{
    FRL_BUFFER(struct rule_input) *inputs = NULL;
    TENSOR_LIST(kept);
    const struct tape_node *node = visit->node;
    const struct rule *rule = node->settings.rule;
    FRL_AUTO(tensor) *result = tape_kept(node, &node->result);

    FRL_TRY(MEMORY_NEW(inputs, node->count));
    FRL_TRY(tensor_list_reserve(&kept, node->count));
    for (size_t i = 0; i < node->count; i++) {
        kept.items[i] = tape_kept(node, &node->edges[i].value);
        inputs[i] = (struct rule_input){kept.items[i], node->edges[i].type};
    }
    /* Another thread's pass may have freed them since they were checked. */
    if (tape_is_spent(node))
        FRL_TRY(tape_check(node));
    struct rule_call call = {.formulas = pass->formulas,
                             .settings = &node->settings,
                             .inputs = inputs,
                             .count = node->count,
                             .result = result,
                             .gradient = visit->gradient};

    if (rule->spread)
        return rule->spread(&call, out);
    for (size_t i = 0; i < node->count; i++) {
        if (node->edges[i].node)
            FRL_TRY(rule_gradient(&call, i, &out[i]));
    }
    return FRL_OK;
}

static frl_status pass_on(struct pass *pass, struct visit *visit)
{
    TENSOR_LIST(gradients);
    const struct tape_node *node = visit->node;

    FRL_TRY(tensor_list_reserve(&gradients, node->count));
    FRL_TRY(input_gradients(pass, visit, gradients.items));
    for (size_t i = 0; i < node->count; i++) {
        struct visit *input = NULL;

        if (!node->edges[i].node)
            continue;
        FRL_TRY(visit_of(pass, node->edges[i].node, &input));
        if (input->stopped)
            continue;
        FRL_TRY(add_to(pass, &input->gradient, gradients.items[i]));
        if (--input->waiting_for == 0 && input->node->count > 0)
            FRL_TRY(LIST_PUSH(&pass->region, pass->ready, input));
    }
    if (!node->keeps_gradient)
        object_drop(FRL_MOVE(visit->gradient));
    return FRL_OK;
}

/* In place, so that a gradient which the user holds stays current. */
static frl_status accumulate(struct pass *pass, struct visit *visit)
{
    MUTEX_SCOPE(&visit->node->accumulating);
    FRL_AUTO(tensor) *so_far = tape_gradient(visit->node);

    if (so_far) {
        FRL_TRY(add_to(pass, &visit->gradient, so_far));
        return tensor_assign(so_far, visit->gradient);
    }
    FRL_TRY(tensor_clone(visit->gradient, NULL, &so_far));
    tape_set_gradient(visit->node, FRL_MOVE(so_far));
    return FRL_OK;
}

frl_status tape_backward(struct formula_cache *formulas, struct tape_node *root,
                         struct tensor *seed, bool retain_graph)
{
    __attribute__((cleanup(pass_end))) struct pass pass = {formulas};
    struct visit *first = NULL;

    FRL_TRY(visit_of(&pass, root, &first));
    FRL_TRY(count_users(&pass));
    /* A copy, as the seed may be one of the gradients that this adds to. */
    FRL_TRY(tensor_clone(seed, NULL, &first->gradient));
    if (root->count > 0)
        FRL_TRY(pass_on(&pass, first));
    while (pass.ready.count > 0)
        FRL_TRY(pass_on(&pass, pass.ready.items[--pass.ready.count]));
    for (size_t i = 0; i < pass.visits.count; i++) {
        if (pass.visits.items[i]->gradient)
            FRL_TRY(accumulate(&pass, pass.visits.items[i]));
    }
    for (size_t i = 0; !retain_graph && i < pass.visits.count; i++) {
        if (!pass.visits.items[i]->stopped)
            tape_spend(pass.visits.items[i]->node);
    }
    return FRL_OK;
}
