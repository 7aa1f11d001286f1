/* The watcher: the one thread that loads models and changes the repository. It acts on a model's
 * files when they differ from those it last acted on, and are as they were one look ago. */
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "serve/scan.h"
#include "serve/server.h"

enum {
    /* Looks for which a model's files must be missing before it goes: they may be being replaced.
     */
    PATIENT_ABSENCES = 60
};

/* A model's candidates, the best first. */
struct choices {
    const struct candidate *items;
    size_t count;
};

static void served_destroy(struct object *object)
{
    object_drop(((struct served *)object)->version);
    memory_free(object);
}

/* Requests that have the old version finish on it. */
static void publish(struct server *server, struct served *served, struct version *version,
                    const char *reason)
{
    FRL_AUTO(version) *old = NULL;
    MUTEX_SCOPE(&server->repository_lock);

    old = served->version;
    served->version = object_retain(version);
    served->is_loading = false;
    snprintf(served->reason, sizeof served->reason, "%s", reason);
}

static void mark_loading(struct server *server, struct served *served)
{
    MUTEX_SCOPE(&server->repository_lock);

    served->is_loading = true;
}

static uint64_t data_print(const struct served *served)
{
    return served->version ? scan_data_print(served->version->model) : 0;
}

static frl_status load(struct server *server, struct served *served,
                       const struct candidate *candidate, bool is_ordered, struct version **out)
{
    struct watch *watch = &served->watch;
    const int64_t start = clock_now();
    FRL_AUTO(version) *version = NULL;

    mark_loading(server, served);
    FRL_TRY(version_load(&server->options, candidate->path, served->version, &version));
    if (served->version && candidate->number == watch->number && !is_ordered)
        FRL_TRY(version_check_fits(served->version, version, server->options.timeout), "%s",
                candidate->path);
    snprintf(version->name, sizeof version->name, "%" PRId64,
             candidate->number >= 0 ? candidate->number : ++watch->counter);
    watch->number = candidate->number;
    watch->print = candidate->print;
    watch->data_print = scan_data_print(version->model);
    served->figures.loads++;
    log_notice(FRL_LOG_INFO, "%s: version %s is loaded from %s, in %.2f s", served->name,
               version->name, candidate->path, (double)(clock_now() - start) * 1e-9);
    *out = FRL_MOVE(version);
    return FRL_OK;
}

/* Serves the best candidate that loads. Returns the first failure. */
static frl_status serve_best(struct server *server, struct served *served, struct choices choices,
                             bool is_ordered)
{
    FRL_AUTO(version) *next = NULL;
    char reason[REASON_BYTES] = "";
    frl_status first = FRL_OK;

    for (const struct candidate *each = choices.items;
         !next && each < choices.items + choices.count; each++) {
        if (served->version && each->print == served->watch.print &&
            data_print(served) == served->watch.data_print)
            break;
        const frl_status status = load(server, served, each, is_ordered, &next);

        if (status == FRL_OK)
            break;
        if (first == FRL_OK)
            snprintf(reason, sizeof reason, "%s", frl_last_error());
        first = first == FRL_OK ? status : first;
        /* A failure is tried again when anything near it changes, and is told once. */
        if (strncmp(served->reason, frl_last_error(), sizeof served->reason - 1) != 0 ||
            each->print != served->watch.failed_print) {
            served->figures.failed_loads++;
            log_notice(FRL_LOG_WARNING, "%s: %s%s", served->name, frl_last_error(),
                       served->version ? ". The old version serves on" : "");
        }
        served->watch.failed_print = each->print;
        /* The serving version is better than an older one, even if its own file has gone bad. */
        if (served->version && each->number <= served->watch.number)
            break;
    }
    publish(server, served, next ? next : served->version, reason);
    served->watch.has_failed = first != FRL_OK;
    return first == FRL_OK ? FRL_OK : FRL_FAIL(first, "%s", reason);
}

/* What a failed load lacked may be a file of any name, so after one the whole folder is watched. */
static bool has_news(struct served *served, struct choices choices, bool is_first)
{
    struct watch *watch = &served->watch;
    uint64_t own = data_print(served), near = 0;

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

static struct choices choices_of(const struct scan *scan, const char *name)
{
    struct choices choices = {0};

    for (size_t i = 0; i < scan->candidates.count; i++) {
        if (strcmp(scan->candidates.items[i].name, name) == 0 && choices.count++ == 0)
            choices.items = &scan->candidates.items[i];
    }
    return choices;
}

static frl_status enter_names(struct server *server, const struct scan *scan)
{
    struct served **link = &server->models;
    MUTEX_SCOPE(&server->repository_lock);

    for (size_t i = 0; i < scan->candidates.count; i++) {
        const char *name = scan->candidates.items[i].name;

        while (*link && strcmp((*link)->name, name) < 0)
            link = &(*link)->next;
        if (*link && strcmp((*link)->name, name) == 0)
            continue;
        struct served *served = memory_zeroed(1, sizeof *served + strlen(name) + 1);

        if (!served)
            return FRL_OUT_OF_MEMORY;
        object_init(&served->object, served_destroy);
        memcpy(served->name, name, strlen(name) + 1);
        served->is_loading = true;
        served->next = *link;
        *link = served;
    }
    return FRL_OK;
}

static void remove_model(struct server *server, struct served **link)
{
    FRL_AUTO(served) *served = *link;
    MUTEX_SCOPE(&server->repository_lock);

    *link = served->next;
}

static void scan_free(struct scan *scan)
{
    region_free(&scan->region);
}

/* At the start, the failure of a lone model is the server's. */
static frl_status look(struct server *server, bool is_first)
{
    __attribute__((cleanup(scan_free))) struct scan scan = {0};

    FRL_TRY(scan_path(server->options.path, &scan));
    FRL_TRY(enter_names(server, &scan));
    if (is_first && scan.candidates.count == 0)
        log_notice(FRL_LOG_WARNING,
                   "%s holds no model yet. They go there as NAME.onnx or NAME/1/model.onnx",
                   server->options.path);
    for (struct served **link = &server->models; *link && !server->stops_watching;) {
        struct served *served = *link;
        const struct choices choices = choices_of(&scan, served->name);

        served->watch.absences = choices.count ? 0 : served->watch.absences + 1;
        if (served->watch.absences > (served->version ? PATIENT_ABSENCES : 0)) {
            log_notice(FRL_LOG_INFO, "%s: its files are gone, and so is it", served->name);
            remove_model(server, link);
            continue;
        }
        link = &served->next;
        if (choices.count == 0 || served->watch.is_unloaded || !has_news(served, choices, is_first))
            continue;
        const frl_status status = serve_best(server, served, choices, false);

        FRL_CHECK(status == FRL_OK || !is_first || !scan.is_lone, status,
                  "there is no model to serve");
        malloc_trim(0);
    }
    return FRL_OK;
}

static frl_status obey(struct server *server, struct exchange *order)
{
    __attribute__((cleanup(scan_free))) struct scan scan = {0};

    FRL_TRY(scan_path(server->options.path, &scan));
    FRL_TRY(enter_names(server, &scan));
    const struct choices choices = choices_of(&scan, order->model_name);
    const bool unloads = route_unloads(order->route);
    struct served *served = server->models;

    while (served && strcmp(served->name, order->model_name) != 0)
        served = served->next;
    if (!served || (!unloads && choices.count == 0)) {
        reply_error(order, MHD_HTTP_NOT_FOUND, "the served folder has no model \"%s\"",
                    order->model_name);
        return FRL_OK;
    }
    const uint64_t loads = served->figures.loads;

    served->watch.is_unloaded = unloads;
    if (unloads)
        publish(server, served, NULL, "it was unloaded on request");
    else if (serve_best(server, served, choices, true) != FRL_OK && served->figures.loads == loads)
        return FRL_BAD_MODEL;
    order->reply.status = MHD_HTTP_OK;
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
    server->stops_watching = true;
    rouse(server);
    if (server->has_watcher)
        pthread_join(server->watcher, NULL);
    while (server->models)
        remove_model(server, &server->models);
}
