/* The handle table: turns the ids that users hold into objects, and refuses stale ones safely. */
#ifndef FRL_BASE_HANDLE_H
#define FRL_BASE_HANDLE_H

#include "base/object.h"

/* Defined once for each kind of handle; its address is its identity. */
struct handle_kind {
    const char *name;
    uint8_t tag; /* not 0 */
    /* Optional: wakes the calls that are blocked on a handle that has just been released. */
    void (*released)(struct object *object);
};

enum handle_tag {
    TAG_DEVICE = 1,
    TAG_MODEL,
    TAG_PREDICTOR,
    TAG_TENSOR,
    TAG_STREAM,
    TAG_EVENT,
    TAG_VARIABLE,
    TAG_NPY_READER,
    TAG_NPY_WRITER,
    TAG_COMM,
    TAG_VIDEO_READER,
    TAG_VIDEO_WRITER,
    TAG_VIDEO_PICTURE,
    TAG_PROFILER,
    TAG_DETECTOR,
    /* The drop-in libraries number theirs from here. */
    TAG_FIRST_COMPAT
};

/* Gives `object` its handle. The table takes a reference of its own. */
frl_status handle_create(const struct handle_kind *kind, void *object, uint64_t *out);

/* Keeps the object alive until handle_unpin, whoever releases the handle meanwhile. */
frl_status handle_pin(const struct handle_kind *kind, uint64_t id, void *object_address);
void handle_unpin(void *object);

/* As handle_pin, but gives a reference, which may outlive the call. */
frl_status handle_retain(const struct handle_kind *kind, uint64_t id, void *object_address);

frl_status handle_release(const struct handle_kind *kind, uint64_t id);

static inline void handle_cleanup(void *pointer_address)
{
    void *object;

    __builtin_memcpy(&object, pointer_address, sizeof object);
    handle_unpin(object);
}

/* A pin that ends with its scope: FRL_PINNED(model) *model = NULL; */
#define FRL_PINNED(name) __attribute__((cleanup(handle_cleanup))) struct name

/* Of an object that is pinned. */
uint64_t handle_id(const void *object);

/* Calls `visit` with each live object of `kind`, pinned. */
void handle_visit(const struct handle_kind *kind, void (*visit)(void *object, void *context),
                  void *context);

/* Handles that are not yet released, for leak tests. */
int64_t handle_live_count(void);

/* Under FERRULE_DEBUG=leaks, lists the live handles and their origins on stderr. */
void handle_report_leaks(void);

/* In a forked child: clears the pins of the threads that it does not have. */
void handle_forget_other_threads(void);

#endif
