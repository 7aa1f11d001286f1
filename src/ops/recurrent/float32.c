/* The recurrent layer in float32. */
typedef float real;

#include "ops/recurrent/driver.h"

frl_status layer_run_float32(const struct op_call *call)
{
    return run_layer(call);
}
