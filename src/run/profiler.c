/* Recording steps, and summing them. */
#include "run/profiler.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

enum {
    MOST_EVENTS = 1000000,
    /* Of each string that tells steps apart. */
    LONGEST_NAME = 400
};

static void profiler_destroy(struct object *object)
{
    region_free(&((struct profiler *)object)->region);
    memory_free(object);
}

frl_status profiler_create(struct profiler **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    object_init(&(*out)->object, profiler_destroy);
    return FRL_OK;
}

static void add_to(frl_profile_step *total, const frl_profile_step *step)
{
    total->seconds += step->seconds;
    total->serial_seconds += step->serial_seconds;
    total->flops += step->flops;
    total->pieces = max64(total->pieces, step->pieces);
    total->calls += step->calls;
}

/* Its key is its four strings, one after another, and the step points into that. */
static frl_status find_step(struct profiler *profiler, const frl_profile_step *step,
                            frl_profile_step **out)
{
    const char *names[] = {step->node, step->op, step->kernel, step->shape};
    char key[COUNT_OF(names) * (LONGEST_NAME + 1)], *end = key;
    const char *kept = NULL;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        end = mempcpy(end, names[i], strnlen(names[i], LONGEST_NAME));
        *end++ = '\0';
    }
    *out = map_get(&profiler->by_names, key, (size_t)(end - key));
    if (*out)
        return FRL_OK;
    FRL_TRY(region_string(&profiler->region, key, (size_t)(end - key), &kept));
    FRL_TRY(REGION_NEW(&profiler->region, *out, 1));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        names[i] = i == 0 ? kept : names[i - 1] + strlen(names[i - 1]) + 1;
    **out = (frl_profile_step){.size = sizeof **out,
                               .node = names[0],
                               .op = names[1],
                               .kernel = names[2],
                               .shape = names[3],
                               .device_type = step->device_type};
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a list of pointers */
    FRL_TRY(LIST_PUSH(&profiler->region, profiler->steps, *out));
    return map_put(&profiler->region, &profiler->by_names, kept, (size_t)(end - key), *out);
}

static frl_status record(struct profiler *profiler, const frl_profile_step *step,
                         const struct pool_span *spans, int threads)
{
    frl_profile_step *total = NULL;

    FRL_TRY(find_step(profiler, step, &total));
    add_to(total, step);
    for (int i = 0; i < threads && profiler->events.count < MOST_EVENTS; i++) {
        if (spans[i].thread)
            FRL_TRY(LIST_PUSH(&profiler->region, profiler->events,
                              (struct profile_event){total, spans[i].start, spans[i].end,
                                                     spans[i].busy, spans[i].thread, i > 0}));
    }
    return FRL_OK;
}

void profiler_record(struct profiler *profiler, const frl_profile_step *step,
                     const struct pool_span *spans, int threads)
{
    MUTEX_SCOPE(&profiler->mutex);

    profiler->lacked_memory |= record(profiler, step, spans, threads) != FRL_OK;
}

static int costliest_first(const void *left, const void *right)
{
    const frl_profile_step *a = left, *b = right;

    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static const char *shared(const char *a, const char *b)
{
    return strcmp(a, b) == 0 ? a : "";
}

frl_status profiler_sum(struct profiler *profiler, frl_profile_grouping grouping,
                        struct region *region, frl_profile_step **out, size_t *count)
{
    struct map groups = {0};
    MUTEX_SCOPE(&profiler->mutex);

    FRL_TRY(profiler_check_whole(profiler));
    FRL_TRY(REGION_NEW(region, *out, profiler->steps.count));
    for (size_t i = 0; i < profiler->steps.count; i++) {
        const frl_profile_step *step = profiler->steps.items[i];
        const char *key = grouping == FRL_PROFILE_BY_NODE       ? step->node
                          : grouping == FRL_PROFILE_BY_OPERATOR ? step->op
                                                                : step->kernel;
        frl_profile_step *total =
            grouping == FRL_PROFILE_BY_STEP ? NULL : map_get(&groups, key, strlen(key));

        if (!total) {
            (*out)[*count] = *step;
            FRL_TRY(map_put(region, &groups, key, strlen(key), &(*out)[(*count)++]));
            continue;
        }
        /* A node goes by its own step, and not by the copies that come before it. */
        if (grouping == FRL_PROFILE_BY_NODE && strcmp(total->op, "Copy") == 0)
            *total = (frl_profile_step){.size = total->size,
                                        .node = step->node,
                                        .op = step->op,
                                        .kernel = step->kernel,
                                        .shape = step->shape,
                                        .device_type = step->device_type,
                                        .seconds = total->seconds,
                                        .flops = total->flops,
                                        .pieces = total->pieces,
                                        .serial_seconds = total->serial_seconds,
                                        .calls = total->calls};
        add_to(total, step);
        if (grouping == FRL_PROFILE_BY_NODE && strcmp(step->op, "Copy") == 0)
            continue;
        total->node = shared(total->node, step->node);
        total->op = shared(total->op, step->op);
        total->kernel = shared(total->kernel, step->kernel);
        total->shape = shared(total->shape, step->shape);
    }
    if (grouping != FRL_PROFILE_BY_STEP)
        qsort(*out, *count, sizeof **out, costliest_first);
    return FRL_OK;
}
