/* The types that inference gives to values. */
#ifndef FRL_OPS_INFERENCE_TYPES_H
#define FRL_OPS_INFERENCE_TYPES_H

#include "ops/op.h"

enum {
    UNRANKED = -1,
    /* Of a tensor whose elements are followed: enough for a pair of numbers for each axis. */
    MOST_FOLLOWED = 2 * MAX_RANK
};

/* A number, or a symbol for one that varies. */
struct quantity {
    int64_t number;
    uint32_t symbol; /* from 1; 0 for a number */
    uint32_t name;   /* from 1, among those that the file has for axes; or 0 */
};

struct value_type {
    frl_tensor_kind kind;
    frl_dtype dtype, key_dtype; /* FRL_UNDEFINED: nothing is known */
    bool optional;
    int rank;
    struct quantity dims[MAX_RANK];
    const void *data;          /* if all elements are known */
    struct quantity *elements; /* or else, optionally, those of a small tensor */
};

struct inference {
    struct region *scratch;
    struct value_type *types; /* by value id, of the graph at hand */
    uint32_t symbol_count;
    struct probe *probe; /* probe_node's memory */
    bool validates;
    /* Control flow has been met. A branch may never be taken, and its declared shapes may be wrong.
     */
    bool is_past_control;
};

static inline struct quantity new_symbol(struct inference *inference)
{
    return (struct quantity){.symbol = ++inference->symbol_count};
}

/* Types the outputs of a node that has a shape rule, as far as that tells. If it `validates`,
 * it fails where the rule refuses whatever the symbols stand for. */
frl_status probe_node(struct inference *inference, const struct node *node);

/* The same by a table, for a node that has no shape rule, or whose rule would not answer. */
void type_by_table(struct inference *inference, const struct node *node);

#endif
