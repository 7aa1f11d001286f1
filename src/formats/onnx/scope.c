/* Resolving names to values, and closing subgraphs over what they read from outside. */
#include "formats/onnx/scope.h"

#include <string.h>

/* Only its address is used, since a map cannot hold NULL. */
static const struct value left_out;

struct value *scope_find(const struct scope *scope, const char *name)
{
    return map_get(&scope->names, name, strlen(name));
}

frl_status scope_bind(struct scope *scope, const char *name, struct value *value)
{
    if (!*name)
        return FRL_OK;
    FRL_CHECK(!scope_find(scope, name), FRL_BAD_MODEL, "the value \"%s\" is defined twice", name);
    return map_put(scope->reader->scratch, &scope->names, name, strlen(name),
                   value ? value : (struct value *)&left_out);
}

frl_status scope_define(struct scope *scope, const char *name, struct value **out)
{
    FRL_TRY(graph_add_value(scope->closure->graph, name, out));
    return scope_bind(scope, name, *out);
}

/* Brings a value of `owner` into `closure`, through every graph between them. */
static frl_status import(struct onnx_reader *reader, struct closure *closure,
                         const struct closure *owner, struct value *value, struct value **out)
{
    struct value *outer = NULL;
    struct value **key = NULL;

    *out = closure == owner ? value : map_get(&closure->imports, &value, sizeof value);
    if (*out)
        return FRL_OK;
    FRL_TRY(graph_add_value(closure->graph, value->name, out));
    FRL_TRY(REGION_NEW(reader->scratch, key, 1));
    *key = value;
    FRL_TRY(map_put(reader->scratch, &closure->imports, key, sizeof *key, *out));
    (*out)->constant = value->constant;
    if (value->constant)
        return FRL_OK;
    FRL_TRY(import(reader, closure->outer, owner, value, &outer));
    closure->graph->capture_count++;
    FRL_TRY(LIST_PUSH(reader->kept, closure->graph->inputs, *out));
    return LIST_PUSH(reader->scratch, closure->captured, outer);
}

frl_status scope_resolve(struct scope *scope, const char *name, struct value **out)
{
    *out = NULL;
    for (const struct scope *holder = scope; holder; holder = holder->outer) {
        struct value *value = scope_find(holder, name);

        if (value == &left_out)
            return FRL_OK;
        if (value)
            return import(scope->reader, scope->closure, holder->closure, value, out);
    }
    return FRL_FAIL(FRL_BAD_MODEL, "\"%s\" is not an input, a weight or any node's output", name);
}
