/* Listing a file's values, and following them through the passes. */
#include "program/counterparts.h"

#include <string.h>

static frl_status list_graph(struct inventory *inventory, const struct graph *graph, size_t loop)
{
    struct region *region = &graph->module->region;

    for (size_t i = 0; graph == graph->module->graph && i < graph->inputs.count; i++)
        FRL_TRY(LIST_PUSH(
            region, inventory->values,
            (struct file_value){graph->inputs.items[i], graph->inputs.items[i]->name, "", ""}));
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        const struct node *shown = node->origin ? node->origin : node;

        for (size_t i = 0; i < node->output_count; i++)
            FRL_TRY(LIST_PUSH(region, inventory->values,
                              (struct file_value){node->outputs[i], node->outputs[i]->name,
                                                  shown->name, shown->type, loop}));
        for (size_t i = 0; i < node->attribute_count; i++) {
            const struct attribute *attribute = &node->attributes[i];
            const bool is_body =
                attribute->type == ATTRIBUTE_GRAPH && strcmp(attribute->name, "body") == 0;

            if (is_body)
                FRL_TRY(
                    LIST_PUSH(region, inventory->loops,
                              (struct loop_body){attribute->graph, inventory->loops.count + 1}));
            if (attribute->type == ATTRIBUTE_GRAPH)
                FRL_TRY(list_graph(inventory, attribute->graph,
                                   is_body ? inventory->loops.count : loop));
        }
    }
    return FRL_OK;
}

frl_status inventory_take(struct module *module, struct inventory *out)
{
    return list_graph(out, module->graph, 0);
}

/* Of several that have become one, the first is found. */
static frl_status index_inventory(struct inventory *inventory, struct region *region)
{
    for (size_t i = 0; i < inventory->values.count; i++) {
        struct file_value *each = &inventory->values.items[i];

        while (each->value->replacement)
            each->value = each->value->replacement;
        if (!inventory_find(inventory, each->value))
            FRL_TRY(map_put(region, &inventory->by_value, &each->value, sizeof(void *), each));
    }
    for (size_t i = 0; i < inventory->loops.count; i++) {
        struct loop_body *body = &inventory->loops.items[i];

        FRL_TRY(map_put(region, &inventory->by_body, &body->graph, sizeof(void *), body));
    }
    return FRL_OK;
}

frl_status inventories_pair(struct inventory *tuned, struct module *tuned_module,
                            struct inventory *reference, struct module *reference_module)
{
    FRL_CHECK(tuned->values.count == reference->values.count &&
                  tuned->loops.count == reference->loops.count,
              FRL_IO_ERROR, "the file changed while it was being read");
    FRL_TRY(index_inventory(tuned, &tuned_module->region));
    FRL_TRY(index_inventory(reference, &reference_module->region));
    for (size_t i = 0; i < tuned->values.count; i++) {
        struct file_value *each = &tuned->values.items[i];

        each->tuned_number = (size_t)(inventory_find(tuned, each->value) - tuned->values.items);
        reference->values.items[i].tuned_number = each->tuned_number;
    }
    return FRL_OK;
}
