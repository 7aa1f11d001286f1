/* An operator of one's own: com.example.Snake, x + sin(alpha x)^2 / alpha, as vocoders use it.
 *
 *   cc -O2 -shared -fPIC snake.c -o libsnake.so -lm
 *   ferrule run model.onnx -i x.npy --operators libsnake.so
 */
#include <ferrule/operator.h>

#include <math.h>
#include <stdio.h>

enum {
    PIECE = 1 << 14
};

static float alpha_of(const frl_operator_call *call)
{
    const frl_operand *alpha = frl_operator_attribute(call, "alpha", FRL_FLOAT32);

    return alpha ? *(const float *)alpha->data : 1;
}

/* It checks all that the kernel relies on, since a file can hold anything. */
static frl_status snake_shape(frl_operator_call *call)
{
    if (call->input_count != 1 || call->output_count != 1 ||
        call->inputs[0]->dtype != FRL_FLOAT32 || alpha_of(call) == 0) {
        snprintf(call->error, sizeof call->error,
                 "it takes one float32 tensor, and an alpha that is not 0");
        return FRL_INVALID_ARGUMENT;
    }
    frl_operand_set_like(call->outputs[0], call->inputs[0]);
    return FRL_OK;
}

static void snake_piece(void *context, int64_t piece)
{
    const frl_operator_call *call = context;
    const float *x = call->inputs[0]->data, alpha = alpha_of(call);
    float *y = call->outputs[0]->data;
    const size_t first = (size_t)piece * PIECE;

    for (size_t i = first; i < first + PIECE && i < call->inputs[0]->count; i++)
        y[i] = x[i] + sinf(alpha * x[i]) * sinf(alpha * x[i]) / alpha;
}

/* The pieces share the device's threads, and a cancelled run stops between them. */
static frl_status snake_run(frl_operator_call *call)
{
    call->parallel_for(call, (int64_t)((call->inputs[0]->count + PIECE - 1) / PIECE), snake_piece,
                       call);
    return FRL_OK;
}

static const frl_operator snake = {.size = sizeof snake,
                                   .domain = "com.example",
                                   .name = "Snake",
                                   .shape = snake_shape,
                                   .run = snake_run};

FRL_OPERATOR_LIBRARY(&snake)
