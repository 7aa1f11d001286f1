/* An object that the whole process shares, and that exists only while something needs it. */
#ifndef FRL_BASE_SINGLETON_H
#define FRL_BASE_SINGLETON_H

#include "base/object.h"
#include "base/sync.h"

/* Under the lock of its own address. It holds no reference: the object's destructor forgets it. */
struct singleton {
    struct object *object;
};

/* A reference to the object; or, if there is none, to `candidate` (or NULL), which becomes it. */
static inline void *singleton_share(struct singleton *singleton, void *candidate)
{
    LOCK_SCOPE(singleton);
    _Atomic int64_t *references = singleton->object ? &singleton->object->references : NULL;

    /* A count of zero means that it is being destroyed. */
    for (int64_t count = references ? *references : 0; count > 0;) {
        if (atomic_compare_exchange_weak(references, &count, count + 1))
            return singleton->object;
    }
    singleton->object = candidate;
    return object_retain(candidate);
}

static inline void singleton_forget(struct singleton *singleton, const struct object *object)
{
    LOCK_SCOPE(singleton);

    if (singleton->object == object)
        singleton->object = NULL;
}

#endif
