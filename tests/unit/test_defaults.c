/* What the C interface does with options that are left at zero. Python always gives its own. */
#include <ferrule/ferrule.h>

#include "support/unit.h"

static void layer_norm_has_an_epsilon_by_default(void **state)
{
    float pair[] = {0, 0.002F};
    frl_tensor input = {0}, output = {0};
    frl_variable variable = {0}, result = {0};
    void *data = NULL;

    assert_int_equal(frl_tensor_wrap(FRL_FLOAT32, (int64_t[]){2}, 1, pair, &input), FRL_OK);
    assert_int_equal(frl_variable_create(input, &variable), FRL_OK);
    assert_int_equal(frl_variable_apply(FRL_OP_LAYER_NORM, &variable, 1, NULL, &result), FRL_OK);
    assert_int_equal(frl_variable_get_tensor(result, &output), FRL_OK);
    assert_int_equal(frl_tensor_data(output, &data), FRL_OK);
    /* 0.001 / sqrt(1e-6 + 1e-5) */
    assert_float_equal(((float *)data)[1], 0.301511F, 1e-5F);
    frl_tensor_release(input);
    frl_tensor_release(output);
    frl_variable_release(variable);
    frl_variable_release(result);
}

RUN_TESTS(TEST(layer_norm_has_an_epsilon_by_default))
