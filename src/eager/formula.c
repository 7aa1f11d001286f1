/* Compiling, keeping and running formulas. */
#include "eager/formula.h"

#include <math.h>
#include <string.h>

#include "api/device.h"
#include "base/singleton.h"
#include "base/text.h"
#include "base/threads/float_state.h"
#include "ops/formula.h"
#include "run/run.h"

enum {
    MOST_COMPILED = 128,
    PLANS_EACH = 16,
    LONGEST_TEXT = 1024
};

struct compiled {
    struct formula_key formula;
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

static frl_status compile(struct device *device, const struct formula_key *key,
                          struct program **out)
{
    FRL_AUTO(module) *module = NULL;
    const struct formula_name numbers[] = {
        {"number", key->number},
        {"zero", 0},
        {"half", 0.5F},
        {"one", 1},
        {"root_half", (float)M_SQRT1_2},
        {"bell_height", (float)(M_SQRT1_2 * M_2_SQRTPI / 2)},
    };
    char lines[LONGEST_TEXT] = "";

    for (const char *next = key->text; *next; next++) {
        if (*next == '#')
            text_append(lines, sizeof lines, "%" PRId64, key->integer);
        else
            text_append(lines, sizeof lines, "%c", *next);
    }
    FRL_TRY(formula_to_module(
        &(struct formula){key->name, lines, FORMULA_INPUTS, 1, numbers, COUNT_OF(numbers)},
        &module));
    return program_create(device, module, &(frl_model_options){.plan_cache_size = PLANS_EACH},
                          false, out);
}

static struct program *find(struct formula_cache *cache, const struct formula_key *wanted)
{
    LOCK_SCOPE(cache);

    for (size_t i = 0; i < MOST_COMPILED && cache->entries[i].program; i++) {
        const struct formula_key *own = &cache->entries[i].formula;

        if (own->text == wanted->text && own->name == wanted->name &&
            own->integer == wanted->integer && own->number == wanted->number)
            return object_retain(cache->entries[i].program);
    }
    return NULL;
}

/* Returns the program that made way, for the caller to drop outside the lock. */
static struct program *insert(struct formula_cache *cache, const struct formula_key *formula,
                              struct program *program)
{
    LOCK_SCOPE(cache);
    struct compiled *entry = &cache->entries[cache->additions++ % MOST_COMPILED];
    struct program *evicted = entry->program;

    *entry = (struct compiled){*formula, object_retain(program)};
    return evicted;
}

frl_status formula_run(struct formula_cache *cache, const struct formula_key *formula,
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
        run_partition(&run, program->partition, inputs, 0, &(struct delivery){PLACE_ON_HOST}, out);

    workspace_clear(&workspace, cache->device);
    return status;
}
