/* The table of routes. A name from a URL is only ever compared with the repository's: it never
 * becomes a path. */
#include <stdio.h>
#include <string.h>

#include "serve/server.h"

enum route_flags {
    POST = 1 << 0,
    PUBLIC = 1 << 1,  /* it needs no token */
    OF_MODEL = 1 << 2 /* its path comes after /v2/models/NAME, or that and /versions/VERSION */
};

struct route {
    const char *path; /* a * stands for a model's name */
    unsigned flags;
    void (*answer)(struct exchange *exchange); /* sets a reply, unless `submit` is to */
    void (*submit)(struct exchange *exchange);
};

enum {
    /* Of strings or truth values, each of which is checked. */
    QUICK_CHECKED_BYTES = 256 << 10
};

/* Such a request is read on the HTTP thread, so that its own timeout holds while it waits. */
static bool is_quick_to_read(const struct exchange *exchange)
{
    return exchange->json_bytes <= SMALL_BODY_BYTES &&
           (exchange->body.size <= QUICK_CHECKED_BYTES || !exchange->version->checks_elements);
}

static void prepare_inference(struct exchange *exchange)
{
    exchange->deadline = deadline_after(exchange->server->options.timeout);
    if (is_quick_to_read(exchange) && exchange_read(exchange) &&
        exchange->body.size <= SMALL_BODY_BYTES)
        execute_if_quick(exchange);
}

static void prepare_order(struct exchange *exchange)
{
    const json_t *order = NULL;
    REGION_SCOPE(tree);

    if (!exchange->server->options.allow_load)
        reply_error(exchange, MHD_HTTP_FORBIDDEN, "this server was not started with --allow-load");
    else if (!exchange_read_question(exchange, &tree, &order) ||
             (!route_unloads(exchange->route) &&
              json_object_size(json_object_get(order, "parameters")) > 0))
        reply_error(exchange, MHD_HTTP_BAD_REQUEST,
                    "the body must be empty, or {}: models come from the served folder alone");
}

static const struct route routes[] = {
    {"/infer", OF_MODEL | POST, prepare_inference, queue_submit},
    {"", OF_MODEL, describe_model},
    {"/ready", OF_MODEL, describe_model_readiness},
    {"/config", OF_MODEL, describe_config},
    {"/v2", 0, describe_server},
    {"/v2/health/live", PUBLIC, describe_life},
    {"/v2/health/ready", PUBLIC, describe_readiness},
    {"/v2/repository/index", POST, describe_repository},
    {"/v2/repository/models/*/load", POST, prepare_order, watch_submit},
    {"/v2/repository/models/*/unload", POST, prepare_order, watch_submit},
    {"/metrics", 0, metrics_write},
};

bool route_is_public(const struct route *route)
{
    return route && route->flags & PUBLIC;
}

bool route_unloads(const struct route *route)
{
    return strstr(route->path, "/unload") != NULL;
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
        const char *rest = !after_model == !(route->flags & OF_MODEL)
                               ? match(route->path, own, exchange->model_name)
                               : NULL;
        const char *allowed = route->flags & POST ? "POST" : "GET, HEAD";

        if (!rest || (*rest && strcmp(rest, "/") != 0))
            continue;
        exchange->route = route;
        if (route->flags & POST ? strcmp(method, "POST") == 0
                                : strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
            return;
        reply_error(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes %s", allowed);
        exchange->reply.allow = allowed;
        return;
    }
    reply_error(exchange, MHD_HTTP_NOT_FOUND,
                "there is no route %.200s. Inference is POST /v2/models/NAME/infer", path);
}

static void find_model(struct exchange *exchange)
{
    struct server *server = exchange->server;
    MUTEX_SCOPE(&server->repository.lock);
    struct served *served = repository_find(&server->repository, exchange->model_name);

    exchange->served = object_retain(served);
    exchange->version = served ? object_retain(served->version) : NULL;
    if (!exchange->version && (!server->has_started || (served && served->is_loading)))
        reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "models are being loaded");
    else if (!served)
        reply_error(exchange, MHD_HTTP_NOT_FOUND,
                    "there is no model \"%s\". POST /v2/repository/index lists them",
                    exchange->model_name);
    else if (!served->version)
        reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the model \"%s\" is not loaded: %s",
                    served->name, served->reason);
    else if (*exchange->version_name && strcmp(exchange->version_name, served->version->name) != 0)
        reply_error(exchange, MHD_HTTP_NOT_FOUND, "the model \"%s\" is at version %s, not \"%s\"",
                    served->name, served->version->name, exchange->version_name);
}

bool route_answer(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    /* What a route says of many models or inputs can be large too. */
    BUDGET_SCOPE(route->submit ? NULL : exchange->server->budget);

    if (route->flags & OF_MODEL)
        find_model(exchange);
    if (!exchange->reply.status)
        route->answer(exchange);
    if (exchange->reply.status)
        return true;
    MHD_suspend_connection(exchange->connection);
    route->submit(exchange);
    return false;
}
