/* The watcher: the one thread that loads models and changes the repository. It acts on a model's
 * files when they differ from those it last acted on, and are as they were one look ago. */
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "serve/server.h"

enum {
    /* Looks for which a model's files must be missing before it goes: they may be being replaced.
     */
    PATIENT_ABSENCES = 60,
    LONGEST_RETRY_LOOKS = 32
};

/* A model's candidates, the best first. */
struct choices {
    const struct candidate *items;
    size_t count;
};

enum occasion {
    CHANGED,
    ORDERED,
    RETRIED
};

/* Requests that have the old version finish on it. */
static void publish(struct server *server, struct served *served, struct version *version,
                    const char *reason)
{
    FRL_AUTO(version) *old = NULL;
    MUTEX_SCOPE(&server->repository.lock);

    old = served->version;
    served->version = object_retain(version);
    served->is_loading = false;
    snprintf(served->reason, sizeof served->reason, "%s", reason);
}

static void mark_loading(struct server *server, struct served *served)
{
    MUTEX_SCOPE(&server->repository.lock);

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
    const struct loading loading = {&server->options, served->version, &server->refuses};
    FRL_AUTO(version) *version = NULL;

    mark_loading(server, served);
    FRL_TRY(version_load(&loading, candidate->path, &version));
    if (served->version && candidate->number == watch->number && !is_ordered)
        FRL_TRY(version_check_fits(&loading, version), "%s", candidate->path);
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

/* Memory, descriptors, a disk or the device failed, or the machine was busy: the files may be good.
 */
static bool may_pass(frl_status status)
{
    return status == FRL_OUT_OF_MEMORY || status == FRL_IO_ERROR || status == FRL_TIMEOUT ||
           status == FRL_DEVICE_UNAVAILABLE || status == FRL_BUSY;
}

/* A failure is tried again, also when anything near it changes, and is told once. */
static void report(struct served *served, const struct candidate *candidate, frl_status status,
                   enum occasion occasion)
{
    const bool is_known =
        strncmp(served->reason, frl_last_error(), sizeof served->reason - 1) == 0 &&
        (occasion == RETRIED || candidate->print == served->watch.failed_print);

    served->watch.failed_print = candidate->print;
    if (is_known || (occasion == RETRIED && may_pass(status)))
        return;
    served->figures.failed_loads++;
    log_notice(FRL_LOG_WARNING, "%s: %s%s%s", served->name, frl_last_error(),
               served->version ? ". The old version serves on" : "",
               may_pass(status) ? ". It will be tried again" : "");
}

/* Serves the best candidate that loads. Returns the first failure. */
static frl_status serve_best(struct server *server, struct served *served, struct choices choices,
                             enum occasion occasion)
{
    struct watch *watch = &served->watch;
    FRL_AUTO(version) *next = NULL;
    char reason[REASON_BYTES] = "";
    frl_status first = FRL_OK;
    bool retries = false;

    for (const struct candidate *each = choices.items;
         !next && each < choices.items + choices.count; each++) {
        if (served->version && each->print == watch->print &&
            data_print(served) == watch->data_print)
            break;
        const frl_status status = load(server, served, each, occasion == ORDERED, &next);

        if (status == FRL_OK)
            break;
        if (status == FRL_CANCELLED) {
            log_notice(FRL_LOG_INFO, "%s: its load is given up", served->name);
            return FRL_FAIL(status, "the server is shutting down");
        }
        if (first == FRL_OK)
            snprintf(reason, sizeof reason, "%s", frl_last_error());
        if (first == FRL_OK || occasion != RETRIED)
            report(served, each, status, occasion);
        first = first == FRL_OK ? status : first;
        retries |= may_pass(status);
        /* The serving version is better than an older one, even if its own file has gone bad. */
        if (served->version && each->number <= watch->number)
            break;
    }
    publish(server, served, next ? next : served->version, reason);
    watch->has_failed = first != FRL_OK;
    watch->retry_interval =
        occasion == RETRIED ? min64(2 * watch->retry_interval, LONGEST_RETRY_LOOKS) : 1;
    watch->retry_in = retries ? watch->retry_interval : 0;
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
        if (served->watch.absences > (served->version ? PATIENT_ABSENCES : 0)) {
            log_notice(FRL_LOG_INFO, "%s: its files are gone, and so is it", served->name);
            repository_remove(&server->repository, i);
            continue;
        }
        i++;
        if (choices.count == 0 || served->watch.is_unloaded)
            continue;
        const bool is_news = has_news(served, choices, is_first);

        if (!is_news && !is_time_to_retry(&served->watch))
            continue;
        const frl_status status = serve_best(server, served, choices, is_news ? CHANGED : RETRIED);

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
    const bool unloads = route_unloads(order->route);
    struct served *served = repository_find(&server->repository, order->model_name);

    if (!served || (!unloads && choices.count == 0)) {
        reply_error(order, MHD_HTTP_NOT_FOUND, "the served folder has no model \"%s\"",
                    order->model_name);
        return FRL_OK;
    }
    const uint64_t loads = served->figures.loads;

    served->watch.is_unloaded = unloads;
    if (unloads)
        publish(server, served, NULL, "it was unloaded on request");
    const frl_status status = unloads ? FRL_OK : serve_best(server, served, choices, ORDERED);

    if (status != FRL_OK && served->figures.loads == loads)
        return status == FRL_OUT_OF_MEMORY || status == FRL_CANCELLED ? status : FRL_BAD_MODEL;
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
    server->refuses = true; /* which also ends a load */
    server->stops_watching = true;
    rouse(server);
    if (server->has_watcher)
        pthread_join(server->watcher, NULL);
}
