/* Changing what is served. One thread, the watcher, does it all. */
#ifndef FRL_SERVE_ROLLOUT_H
#define FRL_SERVE_ROLLOUT_H

#include "serve/repository.h"

struct server;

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

/* Serves the best candidates that load and pass, as the settings allow. Returns the first failure.
 */
frl_status rollout(struct server *server, struct served *served, struct choices choices,
                   enum occasion occasion);
void rollout_unload(struct server *server, struct served *served);

/* For a model whose files are gone: it takes no more than its begun sequences. */
void rollout_retire(struct server *server, struct served *served);

/* Ends the probation of versions that began untried: a request has proved or disproved each. */
void rollout_review(struct server *server, struct served *served);

/* ---- watch.c ---- */

frl_status watch_start(struct server *server);
void watch_stop(struct server *server);

/* Takes a suspended order to load or unload. */
void watch_submit(struct exchange *exchange);

#endif
