/* Paddle Inference's C interface on Ferrule. What is covered is in
 * docs/drop-ins/paddle-inference.md. */
#ifndef FERRULE_COMPAT_PD_INFERENCE_API_H
#define FERRULE_COMPAT_PD_INFERENCE_API_H

#include "pd_config.h"
#include "pd_predictor.h"
#include "pd_tensor.h"
#include "pd_utils.h"

#endif
