/* What libascendcl exports for libhccl and libacl_dvpp, whose calls take its streams and memory. */
#ifndef FRL_COMPAT_ACL_BASE_SERVICES_H
#define FRL_COMPAT_ACL_BASE_SERVICES_H

#include <acl/acl.h>

#include "compat/acl/base/media_services.h"
#include "compat/handles.h"

struct acl_services {
    /* Adds frl_last_error() to what aclGetRecentErrMsg gives, and returns `code`. */
    aclError (*note)(aclError code);
    /* The caller releases it. A CPU is the default device. */
    aclError (*open_device)(int32_t id, frl_device *out);
    aclError (*find_stream)(aclrtStream stream, frl_stream *out);
    /* A tensor over memory of any kind. It keeps a block from aclrtMalloc alive. */
    aclError (*view)(const void *data, frl_dtype dtype, const int64_t *shape, size_t rank,
                     frl_tensor *out);
    const struct media_services *media;
};

FRL_API extern const struct acl_services frl_private_acl;

#endif
