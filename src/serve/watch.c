/* The watcher: the one thread that loads models and changes the repository. It acts on a model's
 * files when they differ from those it last acted on, and are as they were one look ago. */
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "serve/rollout.h"
#include "serve/routes.h"
#include "serve/server.h"

enum {
    /* Looks for which a model's files must be missing before it goes: they may be being replaced.
     */
    PATIENT_ABSENCES = 60
};

/* What a failed load lacked may be a file of any name, so after one the whole folder is watched. */
static bool has_news(struct served *served, struct choices choices, bool is_first)
{
    struct watch *watch = &served->watch;
    uint64_t own = choices.items->settings_print, near = 0;

    for (size_t i = 0; served->lineup && i < served->lineup->count; i++)
        own += scan_data_print(served->lineup->items[i]->model);
    for (size_t i = 0; i < choices.count; i++) {
        own += choices.items[i].print;
        near += choices.items[i].folder_print;
    }
    const bool is_still = is_first || own == watch->seen, is_near_still = near == watch->near_seen;
    const bool is_news =
        is_still && (own != watch->settled ||
                     (watch->has_failed && is_near_still && near != watch->near_settled));

    watch->seen = own;
    watch->near_seen = near;
    watch->settled = is_news ? own : watch->settled;
    watch->near_settled = is_news ? near : watch->near_settled;
    return is_news;
}

/* Only while the files are those that failed: others are news once they stand still. */
static bool is_time_to_retry(struct watch *watch)
{
    return watch->retry_in > 0 && watch->seen == watch->settled && --watch->retry_in == 0;
}

/* The search goes on from `*next`, so names that come in order take one pass. */
static struct choices choices_of(const struct scan *scan, size_t *next, const char *name)
{
    struct choices choices = {0};

    for (int order = 0; *next < scan->candidates.count &&
                        (order = strcmp(scan->candidates.items[*next].name, name)) <= 0;
         ++*next) {
        if (order == 0 && choices.count++ == 0)
            choices.items = &scan->candidates.items[*next];
    }
    return choices;
}

static void scan_free(struct scan *scan)
{
    region_free(&scan->region);
}

/* At the start, the failure of a lone model is the server's. */
static frl_status look(struct server *server, bool is_first)
{
    __attribute__((cleanup(scan_free))) struct scan scan = {0};
    bool has_loaded = false;

    FRL_TRY(scan_path(server->options.path, &scan));
    FRL_TRY(repository_enter(&server->repository, &scan));
    if (is_first && scan.candidates.count == 0)
        log_notice(FRL_LOG_WARNING,
                   "%s holds no model yet. They go there as NAME.onnx or NAME/1/model.onnx",
                   server->options.path);
    for (size_t i = 0, next = 0; i < server->repository.models.count && !server->refuses;) {
        struct served *served = server->repository.models.items[i];
        const struct choices choices = choices_of(&scan, &next, served->name);

        served->watch.absences = choices.count ? 0 : served->watch.absences + 1;
        rollout_review(server, served);
        if (served->watch.absences > PATIENT_ABSENCES && served->lineup)
            rollout_retire(server, served);
        if (served->watch.absences > 0 && !served->lineup && served->sequence_count == 0) {
            log_notice(FRL_LOG_INFO, "%s: its files are gone, and so is it", served->name);
            repository_remove(&server->repository, i);
            continue;
        }
        i++;
        if (choices.count == 0 || served->is_unloaded)
            continue;
        const bool is_news = has_news(served, choices, is_first);

        if (!is_news && !is_time_to_retry(&served->watch))
            continue;
        const frl_status status = rollout(server, served, choices, is_news ? CHANGED : RETRIED);

        FRL_CHECK(status == FRL_OK || status == FRL_CANCELLED || !is_first || !scan.is_lone, status,
                  "there is no model to serve");
        has_loaded = true;
    }
    if (has_loaded)
        malloc_trim(0);
    return FRL_OK;
}

static frl_status obey(struct server *server, struct exchange *order)
{
    __attribute__((cleanup(scan_free))) struct scan scan = {0};

    FRL_TRY(scan_path(server->options.path, &scan));
    FRL_TRY(repository_enter(&server->repository, &scan));
    const struct choices choices = choices_of(&scan, &(size_t){0}, order->model_name);
    const bool unloads = route_has(order->route, ROUTE_UNLOADS);
    struct served *served = repository_find(&server->repository, order->model_name);

    if (!served || (!unloads && choices.count == 0)) {
        reply_error(order, HTTP_NOT_FOUND, "the served folder has no model \"%s\"",
                    order->model_name);
        return FRL_OK;
    }
    const uint64_t loads = served->figures.loads;

    if (unloads)
        rollout_unload(server, served);
    const frl_status status = unloads ? FRL_OK : rollout(server, served, choices, ORDERED);

    if (status != FRL_OK && served->figures.loads == loads)
        return status == FRL_OUT_OF_MEMORY || status == FRL_CANCELLED ? status : FRL_BAD_MODEL;
    order->reply.status = HTTP_OK;
    return FRL_OK;
}

static struct exchange *next_order(struct server *server)
{
    LOCK_SCOPE(&server->orders);
    struct exchange *order = server->orders;

    server->orders = order ? FRL_MOVE(order->next) : NULL;
    return order;
}

static void *watch(void *argument)
{
    struct server *server = argument;
    frl_status status = look(server, true);

    if (status != FRL_OK)
        snprintf(server->start_error, sizeof server->start_error, "%s", frl_last_error());
    server->start_status = status;
    server->has_started = status == FRL_OK;
    for (int64_t next_look = deadline_after(server->options.poll);;) {
        const uint32_t seen = server->watcher_changes;
        struct exchange *order = next_order(server);

        if (order) {
            const frl_status result = obey(server, order);

            if (result != FRL_OK)
                reply_failure(order, result);
            exchange_resume(order);
        } else if (server->stops_watching) {
            return NULL;
        } else if (!word_wait(&server->watcher_changes, seen, next_look)) {
            const frl_status previous = status;

            status = look(server, false);
            if (status != FRL_OK && previous == FRL_OK)
                log_notice(FRL_LOG_WARNING, "%s. What is loaded serves on", frl_last_error());
            next_look = deadline_after(server->options.poll);
        }
    }
}

static void rouse(struct server *server)
{
    server->watcher_changes++;
    word_wake_all(&server->watcher_changes);
}

void watch_submit(struct exchange *exchange)
{
    struct server *server = exchange->server;
    struct exchange **end = &server->orders;

    {
        LOCK_SCOPE(&server->orders);
        while (*end)
            end = &(*end)->next;
        *end = exchange;
    }
    rouse(server);
}

frl_status watch_start(struct server *server)
{
    FRL_TRY(thread_start("ferrule-watch", watch, server, &server->watcher));
    server->has_watcher = true;
    return FRL_OK;
}

void watch_stop(struct server *server)
{
    server->refuses = true; /* which also ends a load */
    server->stops_watching = true;
    rouse(server);
    if (server->has_watcher)
        pthread_join(server->watcher, NULL);
}
