/* Reference counting. An object's first member is a struct object. */
#ifndef FRL_BASE_OBJECT_H
#define FRL_BASE_OBJECT_H

#include <stdatomic.h>

#include "base/memory.h"

struct object {
    _Atomic int64_t references;
    /* Runs on the thread that drops the last reference, with no lock held. It frees the object. */
    void (*destroy)(struct object *object);
    /* Where the handle table keeps it. An object has at most one handle in its life. */
    struct handle_slot *slot;
};

static inline void object_init(struct object *object, void (*destroy)(struct object *))
{
    atomic_init(&object->references, 1);
    object->destroy = destroy;
    object->slot = NULL;
}

/* The destructor of an object that owns nothing but itself. */
static inline void object_free(struct object *object)
{
    memory_free(object);
}

/* NULL is allowed here and in object_drop. */
static inline void *object_retain(void *pointer)
{
    struct object *object = pointer;

    if (object)
        atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return pointer;
}

static inline void object_drop(void *pointer)
{
    struct object *object = pointer;

    if (object && atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1)
        object->destroy(object);
}

static inline void object_cleanup(void *pointer_address)
{
    void *object;

    __builtin_memcpy(&object, pointer_address, sizeof object);
    object_drop(object);
}

/* A reference that is dropped when it leaves scope: FRL_AUTO(tensor) *result = NULL; */
#define FRL_AUTO(name) __attribute__((cleanup(object_cleanup), unused)) struct name

#endif
