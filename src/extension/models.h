/* The part of extension.h that is about formulas, shapes and the memory of models. */
#ifndef FRL_EXTENSION_MODELS_H
#define FRL_EXTENSION_MODELS_H

#include "api/formula_models.h"
#include "api/hosting.h"
#include "extension/extension.h"

#endif
