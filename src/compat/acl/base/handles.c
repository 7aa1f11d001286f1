/* The core's calls on handles, with AscendCL's errors. */
#include "compat/acl/base/errors.h"

static aclError check_given(const struct handle_kind *kind, const void *handle)
{
    ACL_CHECK(handle, ACL_ERROR_INVALID_PARAM, "the %s is NULL", kind->name);
    return ACL_SUCCESS;
}

aclError acl_pin(const struct handle_kind *kind, const void *handle, void *object_address)
{
    ACL_TRY(check_given(kind, handle));
    return acl_from(handle_pin(kind, id_of(handle), object_address));
}

aclError acl_retain(const struct handle_kind *kind, const void *handle, void *object_address)
{
    ACL_TRY(check_given(kind, handle));
    return acl_from(handle_retain(kind, id_of(handle), object_address));
}

aclError acl_release(const struct handle_kind *kind, const void *handle)
{
    ACL_TRY(check_given(kind, handle));
    return acl_from(handle_release(kind, id_of(handle)));
}

static void release_each(void *object, void *kind)
{
    handle_release(kind, handle_id(object));
}

void acl_release_all(const struct handle_kind *kind)
{
    handle_visit(kind, release_each, (void *)kind);
}
