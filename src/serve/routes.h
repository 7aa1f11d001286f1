/* HTTP's routes, which gRPC's methods use too. */
#ifndef FRL_SERVE_ROUTES_H
#define FRL_SERVE_ROUTES_H

#include "serve/exchange.h"

enum route_flags {
    ROUTE_POSTS = 1 << 0,
    ROUTE_IS_PUBLIC = 1 << 1, /* it needs no token */
    /* Its path comes after /v2/models/NAME, or that and /versions/VERSION. */
    ROUTE_OF_MODEL = 1 << 2,
    ROUTE_IS_PROBE = 1 << 3, /* its refusal is an answer, and no failure */
    ROUTE_INFERS = 1 << 4,
    ROUTE_UNLOADS = 1 << 5
};

struct route {
    const char *name;
    const char *path; /* a * stands for a model's name */
    unsigned flags;
    void (*answer)(struct exchange *exchange); /* sets a reply, unless `submit` is to */
    void (*submit)(struct exchange *exchange);
};

/* Sets the route and its names, or an error as the reply. */
void route_find(struct exchange *exchange, const char *method, const char *path);
const struct route *route_named(const char *name);

static inline bool route_has(const struct route *route, unsigned flag)
{
    return route && route->flags & flag;
}

/* Sets the reply, unless the route is to be submitted. */
void route_answer(struct exchange *exchange);

/* ---- metadata.c ---- */

void describe_life(struct exchange *exchange);
void describe_readiness(struct exchange *exchange);
void describe_model_readiness(struct exchange *exchange);
void describe_server(struct exchange *exchange);
void describe_model(struct exchange *exchange);
void describe_config(struct exchange *exchange);
void describe_repository(struct exchange *exchange);
void describe_statistics(struct exchange *exchange);

#endif
