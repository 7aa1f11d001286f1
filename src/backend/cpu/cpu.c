/* The CPU back end. */
#include "backend/cpu/cpu.h"

struct copy_args {
    struct walk walk;
    size_t element_size;
};

static frl_status run_copy(const struct step_call *call)
{
    const struct copy_args *args = call->args;

    walk_copy(&args->walk, args->element_size, call->outputs[0], call->inputs[0], call->pool);
    return FRL_OK;
}

static frl_status plan_copy(struct step_request *request)
{
    const struct view *input = &request->call->inputs[0];
    struct copy_args args = {
        walk_of_copy(&input->shape, &request->outputs[0].layout, &request->inputs[0].layout),
        frl_dtype_size(input->dtype)};

    return step_accept(request, "copy", run_copy, &args, sizeof args);
}

static frl_status lower(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    return FRL_OK;
}

frl_status cpu_backend_select(const struct backend **out)
{
    static const struct backend backend = {
        .description = "portable", .precisions = 1, .lower = lower, .plan_copy = plan_copy};

    *out = &backend;
    return FRL_OK;
}
