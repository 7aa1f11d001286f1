/* Optional values. One that holds something is that thing itself. */
#include "ops/sequence/optional.h"

static bool is_present(const struct tensor *value)
{
    return value && value->kind != FRL_KIND_ABSENT;
}

static frl_status optional_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                    struct tensor **outputs)
{
    if (!inputs[0])
        return tensor_create_absent(&outputs[0]);
    outputs[0] = object_retain(inputs[0]);
    return FRL_OK;
}

static frl_status has_evaluate(const struct op_call *call, struct tensor *const *inputs,
                               struct tensor **outputs)
{
    FRL_TRY(tensor_create(FRL_BOOL, &(struct shape){0}, &outputs[0]));
    *(uint8_t *)outputs[0]->view.data = is_present(inputs[0]);
    return FRL_OK;
}

static frl_status get_evaluate(const struct op_call *call, struct tensor *const *inputs,
                               struct tensor **outputs)
{
    OP_CHECK(is_present(inputs[0]), "the optional value is absent");
    outputs[0] = object_retain(inputs[0]);
    return FRL_OK;
}

static frl_status default_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                   struct tensor **outputs)
{
    outputs[0] = object_retain(inputs[!is_present(inputs[0])]);
    return FRL_OK;
}

const struct op op_given_or_default = {
    .name = "GivenOrDefault",
    .domain = FUSED_DOMAIN,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .evaluate = default_evaluate,
};

const struct op op_optional = {
    .name = "Optional",
    .since = 15,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .evaluate = optional_evaluate,
};

const struct op op_optional_has_element = {
    .name = "OptionalHasElement",
    .since = 15,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .evaluate = has_evaluate,
};

const struct op op_optional_get_element = {
    .name = "OptionalGetElement",
    .since = 15,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .evaluate = get_evaluate,
};
