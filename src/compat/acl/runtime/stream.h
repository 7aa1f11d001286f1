/* Streams, with their events and callbacks. Work on a stream is a callback of the core's stream,
 * since a run's shapes and a program's own threads are not known to the core. */
#ifndef FRL_COMPAT_ACL_RUNTIME_STREAM_H
#define FRL_COMPAT_ACL_RUNTIME_STREAM_H

#include "compat/acl/runtime/device.h"

struct acl_stream {
    struct object object;
    frl_stream core;
    uint64_t context;
    struct acl_device *device;
    int32_t device_id;
    frl_predictor predictor;   /* its thread's, in which single operators run */
    _Atomic bool continues;    /* its jobs run behind one that has failed */
    _Atomic bool is_abandoned; /* its jobs are dropped */
    _Atomic aclError error;    /* the code of a job that has failed the core's stream */
    _Atomic int unserved;      /* callbacks that have been posted, and have not returned */
    /* report.c's, under its lock. */
    uint64_t subscriber;
    struct acl_stream *next_subscribed;
};

/* The first member of each kind of job. */
struct acl_job {
    struct object object;
    aclError (*execute)(struct acl_job *job);
    struct acl_stream *stream;
    bool outlasts_failure;
    _Atomic aclError earlier_error; /* what the stream held when the job was reached */
};

/* Gives a reference. NULL is the current context's default stream. */
aclError acl_stream_retain(aclrtStream handle, struct acl_stream **out);
aclError acl_find_stream(aclrtStream handle, frl_stream *out);

/* The stream takes a reference to the job. */
aclError acl_submit(struct acl_stream *stream, struct acl_job *job);

/* Queues a job that does nothing but learn its `earlier_error`, and gives a reference. */
aclError acl_submit_probe(struct acl_stream *stream, struct acl_job **out);

/* Fails as the jobs before the probe have. NULL has had none. */
aclError acl_check_probe(const struct acl_job *probe);

/* Runs the job on this thread, when those that are queued are done. */
aclError acl_run_after_queued(struct acl_stream *stream, struct acl_job *job);

/* Waits for a context's streams, and destroys them. */
void acl_finish_streams(uint64_t context);

/* Drops all streams, with their jobs. */
void acl_release_streams(void);

/* ---- event.c ---- */

void acl_release_events(void);

/* ---- report.c ---- */

/* Drops the stream's subscription, with the callbacks that have not begun. */
void acl_unsubscribe(struct acl_stream *stream);

/* Waits for the callbacks that did not block the stream. Fails if their thread stays away. */
aclError acl_await_reports(const struct acl_stream *stream);

/* Fails inside a callback that holds the stream back. */
aclError acl_check_may_wait(const struct acl_stream *stream);

#endif
