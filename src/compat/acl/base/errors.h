/* Failing with AscendCL's codes, and the core's calls on handles with such errors. */
#ifndef FRL_COMPAT_ACL_BASE_ERRORS_H
#define FRL_COMPAT_ACL_BASE_ERRORS_H

#include "compat/acl/base/services.h"
#include "extension/models.h"

aclError acl_note(aclError code);

/* The nearest code to a status of the core. The second also notes a failure. */
aclError acl_code_of(frl_status status);
aclError acl_from(frl_status status);

#define ACL_FAIL(code, ...) (error_record(__VA_ARGS__), acl_note(code), (code))

#define ACL_CHECK(condition, code, ...)         \
    do {                                        \
        if (!(condition))                       \
            return ACL_FAIL(code, __VA_ARGS__); \
    } while (0)

#define ACL_TRY(call)                       \
    do {                                    \
        const aclError try_error_ = (call); \
        if (try_error_ != ACL_SUCCESS)      \
            return try_error_;              \
    } while (0)

#define ACL_TRY_CORE(call) ACL_TRY(acl_from(call))

#define ACL_REQUIRE(pointer) \
    ACL_CHECK((pointer) != NULL, ACL_ERROR_INVALID_PARAM, "%s: `%s` is NULL", __func__, #pointer)

/* ---- handles.c ---- */

/* NULL is an error in each. */
aclError acl_pin(const struct handle_kind *kind, const void *handle, void *object_address);
aclError acl_retain(const struct handle_kind *kind, const void *handle, void *object_address);
aclError acl_release(const struct handle_kind *kind, const void *handle);
void acl_release_all(const struct handle_kind *kind);

#endif
