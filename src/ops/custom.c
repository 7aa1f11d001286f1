/* A user's operator is evaluated between segments, as NonZero is. So its shape rule may read any
 * data, and no plan or pass needs to know what it does. */
#include "ops/custom.h"

#include <stdio.h>
#include <string.h>

#include "base/threads/halt.h"

/* An operand, and the room that its shape points to. */
struct custom_operand {
    frl_operand operand;
    int64_t dims[MAX_RANK];
};

struct custom_attribute {
    frl_attribute attribute;
    struct custom_operand value;
};

_Static_assert(MAX_RANK >= 12, "operator.h promises this much room");

struct custom_params {
    const frl_operator *given;
    const frl_attribute **attributes;
    size_t attribute_count;
};

struct custom_call {
    frl_operator_call call; /* first: the user hands it back */
    struct pool *pool;
    struct halt *halt;
};

const frl_operator *custom_find(const struct custom_operators *operators, const struct node *node)
{
    for (size_t i = 0; operators && i < operators->all.count; i++) {
        const frl_operator *each = &operators->all.items[i];

        if (strcmp(each->name, node->type) == 0 && strcmp(each->domain, node->domain) == 0)
            return each;
    }
    return NULL;
}

static frl_operand *set_operand(struct custom_operand *own, const struct view *view)
{
    const frl_operand operand = {.size = sizeof operand,
                                 .dtype = view->dtype,
                                 .rank = (size_t)view->shape.rank,
                                 .shape = own->dims,
                                 .count = view->dtype ? (size_t)shape_count(&view->shape) : 0,
                                 .data = view->data};

    memcpy(own->dims, view->shape.dims, operand.rank * sizeof *own->dims);
    /* `shape` is const, so that no assignment can make an output share an input's. */
    return memcpy(&own->operand, &operand, sizeof operand);
}

static frl_status parse(const struct node *node, struct region *region, void *params)
{
    static const frl_dtype dtypes[] = {[ATTRIBUTE_FLOATS] = FRL_FLOAT32,
                                       [ATTRIBUTE_INTS] = FRL_INT64,
                                       [ATTRIBUTE_STRINGS] = FRL_STRING,
                                       [ATTRIBUTE_TYPE] = FRL_UNDEFINED};
    struct custom_params *own = params;
    struct custom_attribute *kept = NULL;

    *own = (struct custom_params){node->op->variant, .attribute_count = node->attribute_count};
    FRL_TRY(REGION_NEW(region, own->attributes, node->attribute_count));
    FRL_TRY(REGION_NEW(region, kept, node->attribute_count));
    for (size_t i = 0; i < node->attribute_count; i++) {
        const struct attribute *attribute = &node->attributes[i];
        struct view view = {dtypes[attribute->type],
                            {1, {(int64_t)attribute->count}},
                            dtypes[attribute->type] ? (void *)attribute->ints : NULL};

        FRL_CHECK(attribute->type != ATTRIBUTE_GRAPH, FRL_UNSUPPORTED,
                  "an operator of one's own cannot have a subgraph, as \"%s\" is", attribute->name);
        if (attribute->type == ATTRIBUTE_TENSOR)
            FRL_TRY(attribute_tensor(node, attribute->name, &view));
        kept[i].attribute = (frl_attribute){sizeof(frl_attribute), attribute->name,
                                            set_operand(&kept[i].value, &view)};
        own->attributes[i] = &kept[i].attribute;
    }
    return FRL_OK;
}

struct loop {
    void (*task)(void *context, int64_t index);
    void *context;
};

static void run_task(const void *context, int64_t index, int worker)
{
    const struct loop *loop = context;

    loop->task(loop->context, index);
}

static void parallel_for(const frl_operator_call *call, int64_t count,
                         void (*task)(void *context, int64_t index), void *context)
{
    struct pool *pool = ((const struct custom_call *)call)->pool;

    /* Without the threads, the caller does it all. */
    pool_for(pool && count > 1 && pool_start(pool) == FRL_OK ? pool : NULL, count, run_task,
             &(struct loop){task, context});
}

/* A thread of the kernel's own heeds the run's halt for as long as it asks. */
static bool should_stop(const frl_operator_call *call)
{
    struct halt *halt = ((const struct custom_call *)call)->halt;

    if (halt == halt_current())
        return halt_is_due();
    const struct halt_heeder previous = halt_heed((struct halt_heeder){halt, false});
    const bool is_due = halt_is_due();

    halt_heed(previous);
    return is_due;
}

/* The function gets a copy of the call, so nothing that it changes is relied on. */
static frl_status call_out(frl_status (*function)(frl_operator_call *), struct custom_call own,
                           const char *role)
{
    BUDGET_SCOPE(NULL);
    const frl_status status = function(&own.call);

    if (status == FRL_OK)
        return FRL_OK;
    if (*own.call.error)
        error_record("%.*s", (int)sizeof own.call.error, own.call.error);
    else
        error_record("its %s failed with %s, and gave no cause", role, frl_status_name(status));
    return status > FRL_OK && status < FRL_NOT_READY ? status : FRL_INVALID_ARGUMENT;
}

static frl_status make_output(struct custom_operand *own, struct tensor **out)
{
    const frl_operand *operand = &own->operand;
    struct shape shape = {(int)operand->rank};

    OP_CHECK(dtype_is_valid(operand->dtype), "the shape rule gave it no type");
    OP_CHECK(operand->rank <= MAX_RANK, "the shape rule gave it over %d axes", MAX_RANK);
    memcpy(shape.dims, own->dims, operand->rank * sizeof *shape.dims);
    FRL_TRY(shape_check(&shape));
    FRL_TRY(tensor_create_passing(operand->dtype, &shape, out));
    set_operand(own, &(*out)->view);
    return FRL_OK;
}

static frl_status evaluate(const struct op_call *call, struct tensor *const *inputs,
                           struct tensor **outputs)
{
    const struct custom_params *params = call->params;
    const size_t count = call->input_count + call->output_count;
    const struct view unset = {0};
    FRL_BUFFER(struct custom_operand) *kept = NULL;
    FRL_BUFFER(frl_operand *) *operands = NULL;

    FRL_TRY(MEMORY_NEW(kept, count));
    FRL_TRY(MEMORY_NEW(operands, count));
    for (size_t i = 0; i < count; i++)
        operands[i] = set_operand(&kept[i], i < call->input_count ? &call->inputs[i] : &unset);
    const struct custom_call own = {{.size = sizeof(frl_operator_call),
                                     .context = params->given->context,
                                     .opset = call->opset,
                                     .attributes = params->attributes,
                                     .attribute_count = params->attribute_count,
                                     .inputs = (const frl_operand *const *)operands,
                                     .input_count = call->input_count,
                                     .outputs = operands + call->input_count,
                                     .output_count = call->output_count,
                                     .max_rank = MAX_RANK,
                                     .should_stop = should_stop,
                                     .parallel_for = parallel_for},
                                    call->pool,
                                    halt_current()};

    FRL_TRY(call_out(params->given->shape, own, "shape rule"));
    for (size_t i = 0; i < call->output_count; i++)
        FRL_TRY(make_output(&kept[call->input_count + i], &outputs[i]), "output %zu", i);
    FRL_TRY(call_out(params->given->run, own, "kernel"));
    /* A kernel that was stopped may have left its strings half written. */
    for (size_t i = 0; i < call->output_count && !halt_is_due(); i++)
        FRL_TRY(tensor_own_strings(outputs[i]));
    return FRL_OK;
}

/* Its name is none that a pass looks for, even where it replaces a built-in operator. */
static frl_status describe(const frl_operator *given, struct node *node, struct region *region)
{
    const size_t size = strlen(node->domain) + strlen(node->type) + sizeof "::";
    struct op *op = NULL;
    char *name = NULL;

    FRL_CHECK(node->input_count < VARIADIC && node->output_count < VARIADIC, FRL_UNSUPPORTED,
              "it has more than %d inputs or outputs", VARIADIC - 1);
    FRL_TRY(REGION_NEW(region, op, 1));
    FRL_TRY(REGION_NEW(region, name, size));
    snprintf(name, size, "%s::%s", node->domain, node->type);
    *op = (struct op){.name = name,
                      .domain = given->domain,
                      .max_inputs = (uint8_t)node->input_count,
                      .max_outputs = (uint8_t)node->output_count,
                      .flags = OP_RANDOM,
                      .params_size = sizeof(struct custom_params),
                      .parse = parse,
                      .evaluate = evaluate,
                      .variant = given};
    node->op = op;
    return FRL_OK;
}

frl_status custom_bind(const struct custom_operators *operators, struct graph *graph)
{
    if (operators->all.count == 0)
        return FRL_OK;
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        const frl_operator *given = custom_find(operators, node);

        if (given)
            FRL_TRY(describe(given, node, &graph->module->region), "%s", node_format(node).text);
        for (size_t i = 0; i < node->attribute_count; i++) {
            if (node->attributes[i].type == ATTRIBUTE_GRAPH)
                FRL_TRY(custom_bind(operators, node->attributes[i].graph));
        }
    }
    return FRL_OK;
}
