/* Devices, and the contexts that threads have on them. */
#ifndef FRL_COMPAT_ACL_RUNTIME_DEVICE_H
#define FRL_COMPAT_ACL_RUNTIME_DEVICE_H

#include "compat/acl/base/errors.h"

/* Reference-counted, so that memory and models may outlive the context that made them. */
struct acl_device {
    struct object object;
    frl_device core;
    bool is_gpu;
    struct operator_cache *_Atomic operators; /* a reference, once one has been compiled */
};

aclError acl_open_device(int32_t id, frl_device *out);
aclError acl_device_create(int32_t id, struct acl_device **out);

/* ---- context.c ---- */

struct context {
    struct object object;
    struct acl_device *device;
    int32_t device_id;
    uint64_t serial;                 /* what its streams know it by */
    _Atomic uint64_t default_stream; /* 0 until it is first used */
};

/* Gives a reference. */
aclError acl_current_context(struct context **out);
bool acl_has_context(void);
void acl_release_contexts(void);

#endif
