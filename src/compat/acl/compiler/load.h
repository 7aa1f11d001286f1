/* Loading a model as the compiler would have built it. */
#ifndef FRL_COMPAT_ACL_COMPILER_LOAD_H
#define FRL_COMPAT_ACL_COMPILER_LOAD_H

#include "compat/acl/compiler/signature.h"

/* Loads a model, or the one that an atc command stands for, and gives its signature. The caller
 * releases both, after a failure too. */
frl_status acl_load_as_compiled(frl_device device, const frl_model_parts *parts, frl_model *model,
                                struct signature **signature);

/* Reads the same, without its weights. */
frl_status acl_check_model(frl_model_parts parts);

#endif
