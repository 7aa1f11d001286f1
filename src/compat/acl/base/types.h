/* AscendCL's element types and formats. */
#ifndef FRL_COMPAT_ACL_BASE_TYPES_H
#define FRL_COMPAT_ACL_BASE_TYPES_H

#include "compat/acl/base/errors.h"

/* ACL_DT_UNDEFINED for what AscendCL lacks. */
aclDataType acl_type_of(frl_dtype dtype);

/* FRL_UNDEFINED for what Ferrule lacks. */
frl_dtype acl_dtype_of(aclDataType type);

/* A guess, since ONNX does not say: the order of an image, or ACL_FORMAT_ND. */
aclFormat acl_format_of(const int64_t *dims, size_t rank);

#endif
