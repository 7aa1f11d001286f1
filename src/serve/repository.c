/* The served names, in order. Only the watcher changes them, and so it alone may read them without
 * the lock. */
#include <stdlib.h>
#include <string.h>

#include "serve/repository.h"
#include "serve/server.h"

struct version *lineup_find(const struct lineup *lineup, const char *name)
{
    for (size_t i = 0; lineup && *name && i < lineup->count; i++) {
        if (strcmp(lineup->items[i]->name, name) == 0)
            return lineup->items[i];
    }
    return lineup && !*name ? lineup->chosen : NULL;
}

void lineup_free(struct lineup *lineup)
{
    for (size_t i = 0; lineup && i < lineup->count; i++)
        object_drop(lineup->items[i]);
    memory_free(lineup);
}

static void served_destroy(struct object *object)
{
    lineup_free(((struct served *)object)->lineup);
    object_drop(((struct served *)object)->watch.settings);
    memory_free(object);
}

static int compare_name(const void *name, const void *item)
{
    return strcmp(name, (*(struct served *const *)item)->name);
}

static int in_order(const void *left, const void *right)
{
    return compare_name((*(struct served *const *)left)->name, right);
}

static struct served *find_among(struct served **items, size_t count, const char *name)
{
    struct served **found =
        count ? bsearch(name, items, count, sizeof(void *), compare_name) : NULL;

    return found ? *found : NULL;
}

struct served *repository_find(const struct repository *repository, const char *name)
{
    return find_among(repository->models.items, repository->models.count, name);
}

static frl_status append(struct repository *repository, const char *name)
{
    FRL_AUTO(served) *served = memory_zeroed(1, sizeof *served + strlen(name) + 1);

    if (!served)
        return FRL_OUT_OF_MEMORY;
    object_init(&served->object, served_destroy);
    memcpy(served->name, name, strlen(name) + 1);
    served->is_loading = true;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a list of pointers */
    return LIST_PUSH(&repository->region, repository->models, FRL_MOVE(served));
}

frl_status repository_enter(struct repository *repository, const struct scan *scan)
{
    const size_t known = repository->models.count;
    frl_status status = FRL_OK;
    size_t first = 0;

    /* Searching takes no lock, so that a look that finds nothing new delays no request. */
    while (first < scan->candidates.count &&
           repository_find(repository, scan->candidates.items[first].name))
        first++;
    if (first == scan->candidates.count)
        return FRL_OK;
    PTHREAD_LOCK_SCOPE(&repository->lock);

    for (size_t i = first; status == FRL_OK && i < scan->candidates.count; i++) {
        const char *name = scan->candidates.items[i].name;

        if ((i == 0 || strcmp(scan->candidates.items[i - 1].name, name) != 0) &&
            !find_among(repository->models.items, known, name))
            status = append(repository, name);
    }
    if (repository->models.count > known)
        qsort(repository->models.items, repository->models.count, sizeof(void *), in_order);
    return status;
}

void repository_remove(struct repository *repository, size_t index)
{
    struct served **items = repository->models.items;
    FRL_AUTO(served) *served = items[index];
    PTHREAD_LOCK_SCOPE(&repository->lock);

    repository->models.count--;
    memmove(items + index, items + index + 1, (repository->models.count - index) * sizeof(void *));
}

void repository_free(struct repository *repository)
{
    while (repository->models.count > 0)
        repository_remove(repository, repository->models.count - 1);
    region_free(&repository->region);
}
