/* Compiling, keeping and running formulas. */
#include "eager/formula.h"

#include <math.h>
#include <string.h>

#include "api/device.h"
#include "base/float_state.h"
#include "base/singleton.h"
#include "base/text.h"
#include "ops/expansion.h"
#include "run/run.h"

enum {
    MOST_COMPILED = 128,
    PLANS_EACH = 16
};

struct compiled {
    struct formula formula;
    struct program *program;
};

struct formula_cache {
    struct object object;
    struct device *device;
    /* Under the lock of the cache's address. When it is full, the oldest makes way. */
    struct compiled entries[MOST_COMPILED];
    size_t additions;
};

static struct singleton shared;

static void cache_destroy(struct object *object)
{
    struct formula_cache *cache = (struct formula_cache *)object;

    singleton_forget(&shared, object);
    for (size_t i = 0; i < MOST_COMPILED; i++)
        object_drop(cache->entries[i].program);
    object_drop(cache->device);
    memory_free(cache);
}

frl_status formula_cache_retain(struct formula_cache **out)
{
    FRL_AUTO(formula_cache) *candidate = NULL;

    *out = singleton_share(&shared, NULL);
    if (*out)
        return FRL_OK;
    FRL_TRY(MEMORY_NEW(candidate, 1));
    object_init(&candidate->object, cache_destroy);
    FRL_TRY(device_retain((frl_device){0}, &candidate->device));
    *out = singleton_share(&shared, candidate);
    return FRL_OK;
}

static frl_status expand(const struct node *node, struct expansion *e)
{
    const struct formula *formula = node->params;

    expansion_name_number(e, "number", formula->number);
    expansion_name_number(e, "zero", 0);
    expansion_name_number(e, "half", 0.5F);
    expansion_name_number(e, "one", 1);
    expansion_name_number(e, "root_half", (float)M_SQRT1_2);
    expansion_name_number(e, "bell_height", (float)(M_SQRT1_2 * M_2_SQRTPI / 2));
    for (const char *next = formula->text; *next; next += *next == ';') {
        char line[128] = "";

        for (; *next && *next != ';'; next++) {
            if (*next == '#')
                text_append(line, sizeof line, "%" PRId64, formula->integer);
            else
                text_append(line, sizeof line, "%c", *next);
        }
        expansion_add(e, "%s", line);
    }
    return FRL_OK;
}

static frl_status write_graph(struct module *module, const struct formula *formula)
{
    static const struct op placeholder = {.name = "Operation", .expand = expand};
    struct node *node = NULL;

    FRL_TRY(module_add_graph(module, &module->graph));
    struct graph *graph = module->graph;

    FRL_TRY(graph_new_node(graph, placeholder.name, FORMULA_INPUTS, 1, &node));
    for (size_t i = 0; i < FORMULA_INPUTS; i++) {
        FRL_TRY(graph_add_value(graph, "an operand", &node->inputs[i]));
        FRL_TRY(LIST_PUSH(&module->region, graph->inputs, node->inputs[i]));
    }
    FRL_TRY(graph_add_value(graph, formula->name, &node->outputs[0]));
    FRL_TRY(LIST_PUSH(&module->region, graph->outputs, node->outputs[0]));
    node->name = formula->name;
    node->op = &placeholder;
    node->params = (void *)formula;
    node_list_insert(&graph->nodes, NULL, node);
    return node_expand(graph, node);
}

static frl_status compile(struct device *device, const struct formula *formula,
                          struct program **out)
{
    FRL_AUTO(module) *module = NULL;

    FRL_TRY(module_create(&module));
    FRL_TRY(write_graph(module, formula));
    return program_create(device, module, &(frl_model_options){.plan_cache_size = PLANS_EACH},
                          false, out);
}

static struct program *find(struct formula_cache *cache, const struct formula *wanted)
{
    LOCK_SCOPE(cache);

    for (size_t i = 0; i < MOST_COMPILED && cache->entries[i].program; i++) {
        const struct formula *own = &cache->entries[i].formula;

        if (own->text == wanted->text && own->name == wanted->name &&
            own->integer == wanted->integer && own->number == wanted->number)
            return object_retain(cache->entries[i].program);
    }
    return NULL;
}

/* Returns the program that made way, for the caller to drop outside the lock. */
static struct program *insert(struct formula_cache *cache, const struct formula *formula,
                              struct program *program)
{
    LOCK_SCOPE(cache);
    struct compiled *entry = &cache->entries[cache->additions++ % MOST_COMPILED];
    struct program *evicted = entry->program;

    *entry = (struct compiled){*formula, object_retain(program)};
    return evicted;
}

frl_status formula_run(struct formula_cache *cache, const struct formula *formula,
                       struct tensor *inputs[FORMULA_INPUTS], struct tensor **out)
{
    static const _Atomic uint32_t never_cancelled;
    BUDGET_SCOPE(cache->device->budget);
    FLOAT_STATE_SCOPE;
    FRL_AUTO(program) *program = find(cache, formula);
    struct workspace workspace = {0};

    if (!program) {
        FRL_TRY(compile(cache->device, formula, &program));
        object_drop(insert(cache, formula, program));
    }
    struct run run = {program, &workspace, &never_cancelled, .deadline = NO_DEADLINE};
    frl_status status =
        run_routine(&run, program->routine, inputs, 0, &(struct delivery){PLACE_ON_HOST}, out);

    workspace_clear(&workspace, cache->device);
    return status;
}
