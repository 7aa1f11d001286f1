/* Recognizing GELU, swish and hard swish where an exporter has spelled them out. Each is x times a
 * gate of x, and the constant factors may stand anywhere in that product. */
#include <math.h>

#include "passes/tools/fusion.h"
#include "passes/tools/rewrites.h"

struct gate {
    struct fusion fusion;
    struct value *x;
    struct product_terms whole;
    struct scalar_function function;
};

/* Whether `value` is a constant times x. */
static bool is_multiple(struct gate *gate, struct value *value, struct product_terms *terms)
{
    return fusion_add_product(&gate->fusion, value, false, terms) && terms->count == 1 &&
           terms->factors[0] == gate->x;
}

/* If `value` is something plus `number`, that something. */
static struct value *without_addend(struct gate *gate, const struct value *value, double number)
{
    struct node *add = fusion_add(&gate->fusion, sole_producer(value, &op_add));

    for (int side = 0; add && side < 2; side++) {
        if (is_scalar_near(add->inputs[side], number))
            return add->inputs[!side];
    }
    return NULL;
}

/* 0.044715 * x^3 */
static bool is_cubic_term(struct gate *gate, struct value *value)
{
    struct product_terms terms;

    if (!fusion_add_product(&gate->fusion, value, false, &terms) ||
        !coefficient_is(&terms, 0.044715))
        return false;
    if (terms.count == 3)
        return terms.factors[0] == gate->x && terms.factors[1] == gate->x &&
               terms.factors[2] == gate->x;
    struct node *power = terms.count == 1
                             ? fusion_add(&gate->fusion, sole_producer(terms.factors[0], &op_pow))
                             : NULL;
    return power && power->inputs[0] == gate->x && is_scalar_near(power->inputs[1], 3);
}

/* sqrt(2 / pi) * (x + 0.044715 * x^3) */
static bool is_tanh_argument(struct gate *gate, struct value *value)
{
    struct product_terms terms;

    if (!fusion_add_product(&gate->fusion, value, false, &terms) || terms.count != 1 ||
        !coefficient_is(&terms, sqrt(M_2_PI)))
        return false;
    struct node *add = fusion_add(&gate->fusion, sole_producer(terms.factors[0], &op_add));
    return add && (add->inputs[0] == gate->x || add->inputs[1] == gate->x) &&
           is_cubic_term(gate, other_input(add, gate->x));
}

static bool match_gelu(struct gate *gate, const struct value *value)
{
    const struct value *curve =
        coefficient_is(&gate->whole, 0.5) ? without_addend(gate, value, 1) : NULL;
    struct node *erf = curve ? fusion_add(&gate->fusion, sole_producer(curve, &op_erf)) : NULL;
    struct node *tanh = curve ? fusion_add(&gate->fusion, sole_producer(curve, &op_tanh)) : NULL;
    struct product_terms inside;

    gate->function.code = erf ? SCALAR_GELU : SCALAR_GELU_TANH;
    if (erf)
        return is_multiple(gate, erf->inputs[0], &inside) && coefficient_is(&inside, M_SQRT1_2);
    return tanh && is_tanh_argument(gate, tanh->inputs[0]);
}

static bool match_gate(struct gate *gate, const struct value *value)
{
    struct node *node = value->use_count == 1 ? value->producer : NULL;
    struct scalar_function inner;
    struct value *operands[2];
    struct product_terms inside;

    if (!node || !as_scalar_function(node, &inner, operands))
        return false;
    if (inner.code == SCALAR_ADD)
        return match_gelu(gate, value);
    if (!fusion_add(&gate->fusion, node))
        return false;
    if (inner.code == SCALAR_SIGMOID && is_multiple(gate, operands[0], &inside)) {
        gate->function = (struct scalar_function){SCALAR_SWISH, (float)inside.coefficient, 0};
        return gate->whole.coefficient == 1;
    }
    if (inner.code == SCALAR_HARD_SIGMOID) {
        gate->function = (struct scalar_function){SCALAR_HARD_SWISH, inner.alpha, inner.beta};
        return gate->whole.coefficient == 1 && operands[0] == gate->x;
    }
    gate->function = (struct scalar_function){SCALAR_HARD_SWISH, 1.0F / 6, 0.5F};
    return inner.code == SCALAR_CLIP && inner.alpha == 0 && inner.beta == 6 &&
           coefficient_is(&gate->whole, 1.0 / 6) && without_addend(gate, operands[0], 3) == gate->x;
}

frl_status fuse_activation(struct graph *graph, struct node *node)
{
    struct fusion outer = {0};
    struct product_terms terms;

    if (!fusion_add_product(&outer, node->outputs[0], true, &terms) || terms.count != 2)
        return FRL_OK;
    for (int side = 0; side < 2; side++) {
        struct gate gate = {.fusion = outer, .x = terms.factors[side], .whole = terms};

        if (match_gate(&gate, terms.factors[!side]))
            return fusion_commit_function(graph, &gate.fusion, gate.function, gate.x);
    }
    return FRL_OK;
}
