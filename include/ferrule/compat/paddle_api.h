/* The other name under which programs include Paddle Inference's C++ interface. */
#include "paddle_inference_api.h"
