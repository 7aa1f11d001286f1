/* Counting a module's operators. */
#include <stdio.h>
#include <string.h>

#include "base/containers/map.h"
#include "ops/sequence/optional.h"
#include "passes/passes.h"

enum {
    LONGEST_TYPE = 120
};

struct counter {
    struct region *region;
    struct map by_name;
    LIST(struct census_entry *) entries;
    uint64_t node_count;
};

static frl_status count_node(struct counter *counter, struct node *node)
{
    char qualified[256];
    const char *name = *node->domain ? qualified : node->type;

    if (*node->domain)
        snprintf(qualified, sizeof qualified, "%.120s.%.120s", node->domain, node->type);
    const size_t length = strnlen(name, *node->domain ? sizeof qualified : LONGEST_TYPE);
    struct census_entry *entry = map_get(&counter->by_name, name, length);

    if (!entry) {
        FRL_TRY(REGION_NEW(counter->region, entry, 1));
        FRL_TRY(region_string(counter->region, name, length, &entry->name));
        FRL_TRY(map_put(counter->region, &counter->by_name, entry->name, length, entry));
        FRL_TRY(LIST_PUSH(counter->region, counter->entries, entry));
    }
    if (!node->op)
        node->op = op_find(node->domain, node->type, node->opset);
    entry->count++;
    entry->unsupported += !node->op;
    counter->node_count++;
    return FRL_OK;
}

static frl_status count_graph(struct counter *counter, const struct graph *graph)
{
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        if (node->op != &op_given_or_default)
            FRL_TRY(count_node(counter, node));
        for (size_t i = 0; i < node->attribute_count; i++) {
            if (node->attributes[i].type == ATTRIBUTE_GRAPH)
                FRL_TRY(count_graph(counter, node->attributes[i].graph));
        }
    }
    return FRL_OK;
}

frl_status census_take(const struct module *module, struct region *region, struct census *out)
{
    struct counter counter = {.region = region};

    FRL_TRY(count_graph(&counter, module->graph));
    FRL_TRY(REGION_NEW(region, out->entries, counter.entries.count));
    for (size_t i = 0; i < counter.entries.count; i++)
        out->entries[i] = *counter.entries.items[i];
    out->count = counter.entries.count;
    out->node_count = counter.node_count;
    return FRL_OK;
}
