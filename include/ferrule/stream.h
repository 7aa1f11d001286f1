/* Streams: queues of runs, copies and callbacks that execute in order, and events that mark them.
 *
 * A queued job keeps what it uses alive. When one fails, the runs and copies behind it are skipped
 * until a wait or query has returned that error; callbacks and events still fire.
 */
#ifndef FERRULE_STREAM_H
#define FERRULE_STREAM_H

#include <ferrule/tensor.h>

typedef struct frl_stream {
    uint64_t id;
} frl_stream;
typedef struct frl_event {
    uint64_t id;
} frl_event;

/* It has a thread of its own. In a forked child an inherited one gives FRL_DEVICE_UNAVAILABLE, and
 * can be released. */
FRL_API frl_status frl_stream_create(frl_device device, frl_stream *out);

/* Does not wait for the queued jobs, which still execute. Calls that wait on the stream wake with
 * FRL_STALE_HANDLE. */
FRL_API frl_status frl_stream_release(frl_stream stream);

/* Queues frl_tensor_copy. */
FRL_API frl_status frl_stream_copy(frl_stream stream, frl_tensor source, frl_tensor destination);

/* Queues a call on the stream's thread. `status` is the error that the next wait will return. The
 * callback runs with no lock held and may call anything; waiting on its own stream gives FRL_BUSY.
 * It is called exactly once, also after a release, and `context` must be good until then. */
FRL_API frl_status frl_stream_call(frl_stream stream,
                                   void (*callback)(void *context, frl_status status),
                                   void *context);

/* Fails the stream as one of its jobs would, unless it holds an error already. It is how a callback
 * reports a failure of its own. `message` is copied. */
FRL_API frl_status frl_stream_fail(frl_stream stream, frl_status status, const char *message);

/* Waits for the jobs queued so far, then returns and clears the first error among them. Gives
 * FRL_NOT_READY, and clears nothing, if they take longer than `timeout_seconds`; FRL_TIMEOUT is
 * always a job's own. */
FRL_API frl_status frl_stream_wait(frl_stream stream, double timeout_seconds);

/* frl_stream_wait with a timeout of 0. */
FRL_API frl_status frl_stream_query(frl_stream stream);

/* An event that was never recorded counts as reached. */
FRL_API frl_status frl_event_create(frl_event *out);

/* Calls that wait on the event wake with FRL_STALE_HANDLE. */
FRL_API frl_status frl_event_release(frl_event event);

/* The event is reached when the jobs queued so far are done. It replaces an earlier record. */
FRL_API frl_status frl_event_record(frl_event event, frl_stream stream);

/* Holds back the stream's later jobs until the event's present record is reached. */
FRL_API frl_status frl_stream_wait_event(frl_stream stream, frl_event event);

/* FRL_NOT_READY if the present record is not reached in time. */
FRL_API frl_status frl_event_wait(frl_event event, double timeout_seconds);

/* frl_event_wait with a timeout of 0. */
FRL_API frl_status frl_event_query(frl_event event);

/* The time between two recorded events. FRL_NOT_READY until both are reached, and
 * FRL_INVALID_ARGUMENT if one was never recorded. */
FRL_API frl_status frl_event_elapsed(frl_event start, frl_event end, double *seconds);

#endif
