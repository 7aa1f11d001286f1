/* Streams, as the code that queues jobs on them sees them. */
#ifndef FRL_API_STREAM_H
#define FRL_API_STREAM_H

#include <ferrule/stream.h>

#include "base/object.h"

/* The first member of each kind of job. */
struct job {
    struct object object;
    /* `pending` is the error that the stream holds for its next wait. */
    frl_status (*execute)(struct job *job, frl_status pending);
    struct job *next;
};

static inline void job_init(struct job *job, frl_status (*execute)(struct job *, frl_status),
                            void (*destroy)(struct object *))
{
    object_init(&job->object, destroy);
    job->execute = execute;
}

/* Takes over the caller's reference, also when it fails. */
frl_status stream_submit(frl_stream handle, struct job *job);

/* Whether the calling thread is the one that executes this stream's jobs. */
bool stream_is_current(frl_stream handle);

#endif
