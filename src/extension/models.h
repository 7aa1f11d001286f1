/* The part of extension.h that is about formulas and shapes. */
#ifndef FRL_EXTENSION_MODELS_H
#define FRL_EXTENSION_MODELS_H

#include "api/formula_models.h"
#include "extension/extension.h"

#endif
