/* The table of routes. A name from a URL is only ever compared with the repository's: it never
 * becomes a path. */
#include <stdio.h>
#include <string.h>

#include "serve/execute.h"
#include "serve/rollout.h"
#include "serve/routes.h"
#include "serve/server.h"

enum {
    /* Of strings or truth values, each of which is checked. */
    QUICK_CHECKED_BYTES = 256 << 10
};

/* Such a request is read on the front's thread, so that its own timeout holds while it waits. */
static bool is_quick_to_read(const struct exchange *exchange)
{
    return exchange->parsed_bytes <= SMALL_BODY_BYTES &&
           (exchange->body.size <= QUICK_CHECKED_BYTES || !exchange->version->checks_elements);
}

static void prepare_inference(struct exchange *exchange)
{
    const struct limits *limits = &exchange->version->settings->limits;

    exchange->deadline = min64(deadline_after(limits->timeout), exchange->latest);
    exchange->start_deadline =
        limits->queue_timeout > 0 ? deadline_after(limits->queue_timeout) : NO_DEADLINE;
    if (is_quick_to_read(exchange) && exchange_read(exchange) &&
        exchange->body.size <= SMALL_BODY_BYTES)
        execute_if_quick(exchange);
}

static void prepare_order(struct exchange *exchange)
{
    if (!exchange->server->options.allow_load)
        reply_error(exchange, HTTP_FORBIDDEN, "this server was not started with --allow-load");
    else if (!exchange_read_question(exchange) ||
             (exchange->has_parameters && !route_has(exchange->route, ROUTE_UNLOADS)))
        reply_error(exchange, HTTP_BAD_REQUEST,
                    "the body must be empty, or {}, with no parameters: models come from the "
                    "served folder alone");
}

static const struct route routes[] = {
    {.name = "infer",
     .path = "/infer",
     .flags = ROUTE_OF_MODEL | ROUTE_POSTS | ROUTE_INFERS,
     .answer = prepare_inference,
     .submit = queue_submit},
    {.name = "model", .path = "", .flags = ROUTE_OF_MODEL, .answer = describe_model},
    {.name = "model_ready",
     .path = "/ready",
     .flags = ROUTE_OF_MODEL | ROUTE_IS_PROBE,
     .answer = describe_model_readiness},
    {.name = "config", .path = "/config", .flags = ROUTE_OF_MODEL, .answer = describe_config},
    {.name = "model_statistics",
     .path = "/stats",
     .flags = ROUTE_OF_MODEL,
     .answer = describe_statistics},
    {.name = "statistics", .answer = describe_statistics},
    {.name = "server", .path = "/v2", .answer = describe_server},
    {.name = "live",
     .path = "/v2/health/live",
     .flags = ROUTE_IS_PUBLIC | ROUTE_IS_PROBE,
     .answer = describe_life},
    {.name = "ready",
     .path = "/v2/health/ready",
     .flags = ROUTE_IS_PUBLIC | ROUTE_IS_PROBE,
     .answer = describe_readiness},
    {.name = "index",
     .path = "/v2/repository/index",
     .flags = ROUTE_POSTS,
     .answer = describe_repository},
    {.name = "load",
     .path = "/v2/repository/models/*/load",
     .flags = ROUTE_POSTS,
     .answer = prepare_order,
     .submit = watch_submit},
    {.name = "unload",
     .path = "/v2/repository/models/*/unload",
     .flags = ROUTE_POSTS | ROUTE_UNLOADS,
     .answer = prepare_order,
     .submit = watch_submit},
    {.name = "metrics", .path = "/metrics", .answer = metrics_write},
};

const struct route *route_named(const char *name)
{
    const struct route *route = routes;

    while (strcmp(route->name, name) != 0)
        route++;
    return route;
}

/* Triton's /v2/models/stats, unless a model has that name. */
static bool is_all_statistics(struct server *server, const char *path)
{
    if (strcmp(path, "/v2/models/stats") != 0)
        return false;
    PTHREAD_LOCK_SCOPE(&server->repository.lock);

    return !repository_find(&server->repository, "stats");
}

/* Returns what follows the pattern in `path`, or NULL. `name` has room for NAME_MAX. */
static const char *match(const char *pattern, const char *path, char *name)
{
    for (; *pattern; pattern++) {
        const size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;

        if (length == 0 || length > NAME_MAX)
            return NULL;
        if (*pattern == '*')
            snprintf(name, NAME_MAX + 1, "%.*s", (int)length, path);
        path += length;
    }
    return path;
}

void route_find(struct exchange *exchange, const char *method, const char *path)
{
    const char *after_model = match("/v2/models/*", path, exchange->model_name);
    const char *after_version =
        after_model ? match("/versions/*", after_model, exchange->version_name) : NULL;
    const char *own = after_version ? after_version : after_model ? after_model : path;

    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        const char *rest = route->path && !after_model == !(route->flags & ROUTE_OF_MODEL)
                               ? match(route->path, own, exchange->model_name)
                               : NULL;
        const char *allowed = route->flags & ROUTE_POSTS ? "POST" : "GET, HEAD";

        if (!rest || (*rest && strcmp(rest, "/") != 0))
            continue;
        exchange->route =
            is_all_statistics(exchange->server, path) ? route_named("statistics") : route;
        if (route->flags & ROUTE_POSTS ? strcmp(method, "POST") == 0
                                       : strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
            return;
        reply_error(exchange, HTTP_WRONG_METHOD, "this route takes %s", allowed);
        exchange->reply.allow = allowed;
        return;
    }
    reply_error(exchange, HTTP_NOT_FOUND,
                "there is no route %.200s. Inference is POST /v2/models/NAME/infer", path);
}

static void find_model(struct exchange *exchange)
{
    struct repository *repository = &exchange->server->repository;
    PTHREAD_LOCK_SCOPE(&repository->lock);
    struct served *served = repository_find(repository, exchange->model_name);

    exchange->served = object_retain(served);
    if (served)
        exchange->version = object_retain(lineup_find(served->lineup, exchange->version_name));
}

static void explain_absence(struct exchange *exchange)
{
    struct server *server = exchange->server;
    const struct served *served = exchange->served;
    char versions[256] = "";
    PTHREAD_LOCK_SCOPE(&server->repository.lock);
    const struct lineup *lineup = served ? served->lineup : NULL;

    for (size_t i = 0; lineup && i < lineup->count; i++)
        text_append(versions, sizeof versions, "%s%s", i ? ", " : "", lineup->items[i]->name);
    if (lineup && *exchange->version_name)
        reply_error(exchange, HTTP_NOT_FOUND, "the model \"%s\" is at version %s, not \"%s\"",
                    served->name, versions, exchange->version_name);
    else if (lineup || !server->has_started || (served && served->is_loading))
        reply_error(exchange, HTTP_UNAVAILABLE, "models are being loaded");
    else if (!served)
        reply_error(exchange, HTTP_NOT_FOUND,
                    "there is no model \"%s\". The repository's index lists them",
                    exchange->model_name);
    else
        reply_error(exchange, HTTP_UNAVAILABLE, "the model \"%s\" is not loaded: %s", served->name,
                    served->reason);
}

void route_answer(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    /* What a route says of many models or inputs can be large too. */
    BUDGET_SCOPE(route->submit ? NULL : exchange->server->budget);

    if (route->flags & ROUTE_OF_MODEL) {
        find_model(exchange);
        if (exchange->served && route->flags & ROUTE_INFERS)
            sequence_join(exchange);
        if (!exchange->version && !exchange->reply.status)
            explain_absence(exchange);
    }
    if (!exchange->reply.status)
        route->answer(exchange);
}
