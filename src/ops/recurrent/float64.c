/* The recurrent layer in float64. */
typedef double real;

#include "ops/recurrent/driver.h"

frl_status layer_run_float64(const struct op_call *call)
{
    return run_layer(call);
}
