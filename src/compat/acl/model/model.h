/* Loaded models, and their descriptions. */
#ifndef FRL_COMPAT_ACL_MODEL_MODEL_H
#define FRL_COMPAT_ACL_MODEL_MODEL_H

#include "compat/acl/compiler/signature.h"
#include "compat/acl/runtime/device.h"

/* ---- model_desc.c ---- */

/* Gives a reference. */
aclError acl_signature_of(const aclmdlDesc *desc, struct signature **out);

struct acl_model {
    struct object object;
    struct acl_device *device;
    struct signature *signature;
    frl_predictor predictor;
    struct mutex running;
    uint32_t id;
    struct acl_model *next;
};

aclError acl_model_retain(uint32_t id, struct acl_model **out);
void acl_release_models(void);

#endif
