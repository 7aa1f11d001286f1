/* Momentum, Adagrad and Adam. Each takes a rate R and a count T of steps, and then its tensors by
 * role: every X, every gradient G, and every state. It gives the new Xs and states. */
#include "ops/expansion.h"

#define EMIT(...) expansion_add(e, __VA_ARGS__)

struct setting {
    const char *name;
    float fallback;
};

struct optimizer {
    size_t state_count;
    struct setting settings[4]; /* up to one with no name */
    /* Given x, g with its decay, the states s0 and s1, and rate and iteration as x's type; sets
     * `step` and the new states. `first` is the output of s0, and s1's is `count` after it. */
    frl_status (*spell)(const struct node *node, struct expansion *e, size_t first, size_t count);
};

static frl_status spell_momentum(const struct node *node, struct expansion *e, size_t first,
                                 size_t count)
{
    static const char *const modes[] = {"standard", "nesterov", NULL};
    int is_nesterov = false;

    FRL_TRY(attribute_choice(node, "mode", modes, &is_nesterov));
    EMIT("share = Where is_later beta~x one~x");
    EMIT("fresh = Mul g share");
    EMIT("kept = Mul s0 alpha~x");
    EMIT("@%zu = Add kept fresh", first);
    if (is_nesterov) {
        EMIT("ahead = Mul @%zu alpha~x", first);
        EMIT("direction = Add g ahead");
        EMIT("step = Mul direction rate");
    } else {
        EMIT("step = Mul @%zu rate", first);
    }
    return FRL_OK;
}

static void divide_by_root(struct expansion *e, size_t squares)
{
    EMIT("root = Sqrt @%zu", squares);
    EMIT("root = Add root epsilon~x");
    EMIT("step = Div step root");
}

static frl_status spell_adagrad(const struct node *node, struct expansion *e, size_t first,
                                size_t count)
{
    EMIT("decay = Mul iteration decay_factor~x");
    EMIT("decay = Add decay one~x");
    EMIT("rate = Div rate decay");
    EMIT("square = Mul g g");
    EMIT("@%zu = Add s0 square", first);
    EMIT("step = Mul g rate");
    divide_by_root(e, first);
    return FRL_OK;
}

/* Moves an average towards `sample`. Its bias is what it lacks for having started at zero. */
static void spell_average(struct expansion *e, size_t output, const char *state, const char *sample,
                          const char *weight)
{
    EMIT("share = Sub one~x %s~x", weight);
    EMIT("fresh = Mul %s share", sample);
    EMIT("kept = Mul %s %s~x", state, weight);
    EMIT("@%zu = Add kept fresh", output);
    EMIT("power = Pow %s~x iteration", weight);
    EMIT("%s_bias = Sub one~x power", weight);
}

static frl_status spell_adam(const struct node *node, struct expansion *e, size_t first,
                             size_t count)
{
    EMIT("square = Mul g g");
    spell_average(e, first, "s0", "g", "alpha");
    spell_average(e, first + count, "s1", "square", "beta");
    EMIT("correction = Sqrt beta_bias");
    EMIT("correction = Div correction alpha_bias");
    EMIT("correction = Where is_later correction one~x");
    EMIT("rate = Mul rate correction");
    EMIT("step = Mul @%zu rate", first);
    divide_by_root(e, first + count);
    return FRL_OK;
}

static frl_status name_setting(const struct node *node, struct expansion *e, struct setting setting)
{
    FRL_TRY(attribute_float(node, setting.name, &setting.fallback));
    expansion_name_number(e, setting.name, setting.fallback);
    return FRL_OK;
}

static frl_status optimizer_expand(const struct node *node, struct expansion *e)
{
    const struct optimizer *optimizer = node->op->variant;
    const size_t roles = 2 + optimizer->state_count, count = (node->input_count - 2) / roles;
    float late_decay = 0;

    FRL_CHECK(node->input_count == 2 + count * roles && node->output_count == count * (roles - 1),
              FRL_BAD_MODEL, "after R and T, it needs %zu inputs and %zu outputs for each tensor",
              roles, roles - 1);
    FRL_TRY(name_setting(node, e, (struct setting){"norm_coefficient"}));
    for (const struct setting *setting = optimizer->settings; setting->name; setting++)
        FRL_TRY(name_setting(node, e, *setting));
    FRL_TRY(attribute_float(node, "norm_coefficient_post", &late_decay));
    expansion_name_number(e, "shrink", 1 - late_decay);
    expansion_name_number(e, "one", 1);
    EMIT("is_later = Greater $1 0");
    for (size_t i = 0; i < count; i++) {
        static const char *const names[] = {"x", "g", "s0", "s1"};

        for (size_t role = 0; role < roles && role < COUNT_OF(names); role++)
            expansion_name_value(e, names[role], node->inputs[2 + role * count + i]);
        EMIT("rate = CastLike $0 x");
        EMIT("iteration = CastLike $1 x");
        EMIT("pull = Mul x norm_coefficient~x");
        EMIT("g = Add pull g");
        FRL_TRY(optimizer->spell(node, e, count + i, count));
        EMIT("moved = Sub x step");
        EMIT("@%zu = Mul moved shrink~x", i);
    }
    return FRL_OK;
}

static const struct optimizer momentum = {
    .state_count = 1, .settings = {{"alpha"}, {"beta"}}, .spell = spell_momentum};
static const struct optimizer adagrad = {
    .state_count = 1, .settings = {{"decay_factor"}, {"epsilon", 1e-6F}}, .spell = spell_adagrad};
static const struct optimizer adam = {
    .state_count = 2,
    .settings = {{"alpha", 0.9F}, {"beta", 0.999F}, {"epsilon", 1e-6F}},
    .spell = spell_adam};

#define OPTIMIZER(title, method)                                                            \
    {                                                                                       \
        .name = (title), .domain = "ai.onnx.preview.training", .since = 1, .min_inputs = 5, \
        .max_inputs = VARIADIC, .min_outputs = 2, .max_outputs = VARIADIC,                  \
        .expand = optimizer_expand, .variant = &(method)                                    \
    }

const struct op op_momentum = OPTIMIZER("Momentum", momentum);
const struct op op_adagrad = OPTIMIZER("Adagrad", adagrad);
const struct op op_adam = OPTIMIZER("Adam", adam);
