/* The models that are served, and their versions. */
#ifndef FRL_SERVE_REPOSITORY_H
#define FRL_SERVE_REPOSITORY_H

#include "serve/metrics.h"
#include "serve/models/scan.h"

/* The versions of a model that serve, from the highest down. It has a reference to each. */
struct lineup {
    size_t count;
    struct version *chosen; /* for a request that names none */
    struct version *items[];
};

/* A name in the repository. Reference-counted. */
struct served {
    struct object object;
    struct figures figures;
    _Atomic int64_t sequence_count;

    /* Under the repository's lock. */
    struct lineup *lineup;     /* NULL if none serves */
    char reason[REASON_BYTES]; /* why its newest files do not */
    bool is_loading, is_unloaded;

    /* The watcher's. */
    struct watch {
        uint64_t seen, settled; /* of all its files: at the last look, and when last acted on */
        uint64_t near_seen, near_settled; /* the same of its folder's */
        uint64_t failed_print, disproved_print;
        int64_t counter, absences;
        /* In looks, after a failure that may pass: from one attempt to the next, and from now. */
        int64_t retry_interval, retry_in;
        bool has_failed;
        struct settings *settings; /* the last that could be read, or NULL */
    } watch;
    char name[];
};

struct repository {
    pthread_mutex_t lock;
    struct region region;
    LIST(struct served *) models; /* by name */
};

/* With the lock, or on the watcher. NULL if there is no such name. */
struct served *repository_find(const struct repository *repository, const char *name);

/* An empty `name` gives the chosen one. NULL if there is none, or no lineup. */
struct version *lineup_find(const struct lineup *lineup, const char *name);
void lineup_free(struct lineup *lineup);

/* These are the watcher's. The first adds the names that are new. */
frl_status repository_enter(struct repository *repository, const struct scan *scan);
void repository_remove(struct repository *repository, size_t index);
void repository_free(struct repository *repository);

#endif
