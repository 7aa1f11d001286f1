/* Recording a tuned run, and judging it. */
#include "run/check.h"

#include <string.h>

#include "ops/operators.h"
#include "run/tensor_list.h"
#include "tensor/compare.h"

/* What lies between a reference value and the last values that were the tuned run's own. */
enum doubt {
    ROUNDED = 1 << 0, /* arithmetic */
    COARSE = 1 << 1,  /* few bits */
    JUMPS = 1 << 2, /* a node that can turn a rounding into a step, as Floor or a comparison can */
    RANDOM = 1 << 3
};

enum {
    /* After such a node, one element in so many may differ. */
    JUMP_INTERVAL = 1000
};

/* A value as the tuned run had it, in one iteration of its loop. */
struct sighting {
    struct tensor *tensor;
    const char *step, *kernel;
    int64_t iteration;
    struct sighting *next, *next_of_all;
};

struct checker {
    const struct run *run; /* the tuned one */
    const frl_run_options *options;
    const struct inventory *inventory; /* of the program that is running */
    struct region region;
    struct trail {
        struct sighting *first, *last;
    } * trails; /* by tuned_number */
    struct sighting *all;
    int64_t *iterations; /* by loop */
    struct map doubts;   /* by the address of a reference value */
};

static void checker_free(struct checker *checker)
{
    for (struct sighting *each = checker->all; each; each = each->next_of_all)
        object_drop(each->tensor);
    region_free(&checker->region);
}

void checker_enter(struct checker *checker, const struct partition *partition)
{
    const size_t loop = inventory_loop(checker->inventory, partition->graph);

    checker->iterations[loop] += loop > 0;
}

/* Sets `*out` to where the caller is to put the tensor. */
static frl_status add_sighting(struct checker *checker, const struct file_value *value,
                               const char *step, const char *kernel, struct tensor ***out)
{
    struct trail *trail = &checker->trails[value->tuned_number];
    struct sighting *sighting = NULL;

    FRL_TRY(REGION_NEW(&checker->region, sighting, 1));
    *sighting = (struct sighting){.tensor = NULL,
                                  .step = step,
                                  .kernel = kernel,
                                  .iteration = checker->iterations[value->loop],
                                  .next_of_all = checker->all};
    *(trail->last ? &trail->last->next : &trail->first) = sighting;
    checker->all = trail->last = sighting;
    *out = &sighting->tensor;
    return FRL_OK;
}

static frl_status copy_output(const struct checker *checker, const struct step_output *output,
                              void *address, struct tensor **out)
{
    FRL_AUTO(tensor) *stored = NULL;
    FRL_AUTO(tensor) *plain = NULL;
    const struct view *view = &output->view;
    struct layout layout = output->operand.layout;

    layout.offset = 0;
    FRL_TRY(tensor_borrow(&(struct view){output->operand.stored, view->shape, address}, &layout,
                          NULL, &stored));
    stored->space = output->on_device ? device_space(checker->run->program->device) : NULL;
    FRL_TRY(tensor_clone(stored, NULL, output->operand.stored == view->dtype ? out : &plain));
    if (!plain)
        return FRL_OK;
    FRL_TRY(tensor_create(view->dtype, &view->shape, out));
    dtype_convert(view->dtype, (*out)->view.data, plain->view.dtype, plain->view.data,
                  shape_count(&view->shape));
    return FRL_OK;
}

frl_status checker_see_step(struct checker *checker, const struct step *step, void *const *outputs)
{
    for (size_t i = 0; step->outputs && i < step->node->output_count; i++) {
        const struct file_value *value = inventory_find(checker->inventory, step->node->outputs[i]);
        struct tensor **copy = NULL;

        if (!value)
            continue;
        FRL_TRY(add_sighting(checker, value, step->op_name, step->kernel_name, &copy));
        FRL_TRY(copy_output(checker, &step->outputs[i], outputs[i], copy));
    }
    return FRL_OK;
}

/* NULL if the tuned run did not have the value in this iteration. Earlier iterations' are freed. */
static const struct sighting *find_sighting(struct checker *checker, const struct file_value *value,
                                            const struct tensor *own)
{
    struct sighting **first = &checker->trails[value->tuned_number].first;
    const int64_t iteration = checker->iterations[value->loop];

    for (; *first && (*first)->iteration < iteration; *first = (*first)->next)
        object_drop(FRL_MOVE((*first)->tensor));
    const struct tensor *tensor =
        *first && (*first)->iteration == iteration ? (*first)->tensor : NULL;

    return tensor && tensor->view.dtype == own->view.dtype &&
                   shape_equal(&tensor->view.shape, &own->view.shape)
               ? *first
               : NULL;
}

static frl_comparison compare(const struct checker *checker, const struct tensor *actual,
                              const struct tensor *expected, unsigned doubt)
{
    const bool is_coarse =
        doubt & COARSE || checker->run->program->options.precision != FRL_PRECISION_FP32;
    const double given = checker->options->check_tolerance;
    frl_comparison result =
        views_compare(&actual->view, doubt & RANDOM ? &actual->view : &expected->view,
                      given > 0   ? given
                      : is_coarse ? COARSE_TOLERANCE
                                  : FINE_TOLERANCE,
                      doubt & COARSE && frl_dtype_size(actual->view.dtype) <= 2 &&
                          actual->view.dtype != FRL_BOOL);

    if (doubt & JUMPS && result.differing_count <= result.count / JUMP_INTERVAL)
        result.differs = false;
    return result;
}

static void report(const struct checker *checker, const struct file_value *value,
                   const struct sighting *sighting, const struct tensor *own, unsigned doubt)
{
    const frl_comparison comparison =
        compare(checker, sighting ? sighting->tensor : own, own, doubt);
    const struct shape_text shape = shape_format(&own->view.shape);
    const frl_checked_value checked = {.size = sizeof checked,
                                       .name = value->name,
                                       .node = value->node,
                                       .op = value->op,
                                       .shape = shape.text,
                                       .step = sighting ? sighting->step : "",
                                       .kernel = sighting ? sighting->kernel : "",
                                       .comparison = &comparison};
    BUDGET_SCOPE(NULL);
    HALT_SCOPE(NULL);
    HOST_FLOAT_STATE_SCOPE(checker->run->host_float_state);

    checker->options->check(checker->options->check_context, &checked);
}

static bool quantizes(const struct node *node)
{
    const struct node *own = node->origin ? node->origin : node;
    int64_t level = 0;

    attribute_int(own, "accuracy_level", &level);
    return level > 1 || (own->op && own->op->flags & OP_QUANTIZES);
}

static unsigned doubt_of(const struct checker *checker, const struct node *node, frl_dtype dtype)
{
    const bool is_float = dtype_in(dtype, DTYPES_FLOAT);
    const bool jumps = !is_float || NODE_IS_ANY(node, &op_floor, &op_ceil, &op_round, &op_sign,
                                                &op_mod, &op_hardmax);
    unsigned doubt = 0;

    for (size_t i = 0; i < node->input_count; i++) {
        const unsigned *known = map_get(&checker->doubts, &node->inputs[i], sizeof(void *));

        doubt |= known && !op_mask_has(node->op->shape_inputs, i) ? *known : 0;
    }
    return doubt | (jumps && doubt & ROUNDED ? JUMPS : 0) |
           (is_float && node->op->run ? ROUNDED : 0) |
           (dtype_is_coarse(dtype) || quantizes(node) ? COARSE : 0) |
           (node->op->flags & OP_RANDOM ? RANDOM : 0);
}

static frl_status judge(struct checker *checker, const struct node *node, size_t index,
                        struct tensor **output)
{
    const struct file_value *value = inventory_find(checker->inventory, node->outputs[index]);
    const struct sighting *sighting = value ? find_sighting(checker, value, *output) : NULL;
    const unsigned doubt = doubt_of(checker, node, (*output)->view.dtype);
    unsigned *known = map_get(&checker->doubts, &node->outputs[index], sizeof(void *));

    if (value)
        report(checker, value, sighting, *output, doubt);
    if (sighting) {
        object_drop(*output);
        *output = object_retain(sighting->tensor);
    }
    if (!known) {
        FRL_TRY(REGION_NEW(&checker->region, known, 1));
        FRL_TRY(map_put(&checker->region, &checker->doubts, &node->outputs[index], sizeof(void *),
                        known));
    }
    /* The tuned run kept more bits of such a value than its type shows. */
    *known = !sighting ? doubt : dtype_is_coarse((*output)->view.dtype) ? COARSE | ROUNDED : 0;
    return FRL_OK;
}

frl_status checker_see_node(struct checker *checker, const struct node *node,
                            struct tensor **outputs)
{
    const bool is_tuned = checker->inventory == &checker->run->program->inventory;

    for (size_t i = 0; i < node->output_count; i++) {
        const struct file_value *value = inventory_find(checker->inventory, node->outputs[i]);
        struct tensor **copy = NULL;

        if (!tensor_is_dense(outputs[i]) || (is_tuned && !value))
            continue;
        FRL_TRY(is_tuned ? add_sighting(checker, value, node->op->name, "portable", &copy)
                         : judge(checker, node, i, &outputs[i]));
        if (copy)
            FRL_TRY(tensor_clone(outputs[i], NULL, copy));
    }
    return FRL_OK;
}

/* A result may be a view, or known from the shapes, and then no step has written it. */
static frl_status see_results(struct checker *checker, struct tensor *const *results)
{
    const struct graph *graph = checker->run->program->partition->graph;

    for (size_t i = 0; i < graph->outputs.count; i++) {
        const struct file_value *value =
            inventory_find(checker->inventory, graph->outputs.items[i]);
        struct sighting *seen = value ? checker->trails[value->tuned_number].first : NULL;
        struct tensor **copy = seen ? &seen->tensor : NULL;

        if (!value || !results[i] || !tensor_is_dense(results[i]))
            continue;
        if (!copy)
            FRL_TRY(add_sighting(checker, value, "Copy", "copy", &copy));
        object_drop(FRL_MOVE(*copy));
        FRL_TRY(tensor_clone(results[i], NULL, copy));
    }
    return FRL_OK;
}

static frl_status run_reference(struct checker *checker, struct run run, struct tensor **inputs)
{
    const struct graph *graph = run.program->partition->graph;
    FRL_BUFFER(struct delivery) *deliveries = NULL;
    TENSOR_LIST(results);

    checker->inventory = &run.program->inventory;
    memset(checker->iterations, 0,
           (checker->inventory->loops.count + 1) * sizeof *checker->iterations);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        if (tensor_is_dense(inputs[i]))
            report(checker, &checker->inventory->values.items[i], NULL, inputs[i], 0);
    }
    FRL_TRY(tensor_list_reserve(&results, graph->outputs.count));
    FRL_TRY(MEMORY_NEW(deliveries, graph->outputs.count));
    FRL_TRY(run_partition(&run, run.program->partition, inputs, 0, deliveries, results.items),
            "the reference kernels");
    return FRL_OK;
}

frl_status run_checked(const struct run *run, const frl_run_options *options,
                       struct tensor **inputs, const struct delivery *deliveries,
                       struct tensor **outputs)
{
    const struct program *program = run->program;
    __attribute__((cleanup(checker_free))) struct checker checker = {run, options,
                                                                     &program->inventory};
    struct run watched = *run;
    TENSOR_LIST(copies);

    FRL_CHECK(program->reference, FRL_INVALID_ARGUMENT,
              "a run can be checked only if its model was loaded with `checkable`");
    FRL_CHECK(options->check_tolerance >= 0, FRL_INVALID_ARGUMENT, "a tolerance must be 0 or more");
    FRL_TRY(REGION_NEW(&checker.region, checker.trails, program->inventory.values.count));
    FRL_TRY(REGION_NEW(&checker.region, checker.iterations, program->inventory.loops.count + 1));
    /* The run may update an input where it lies. */
    FRL_TRY(tensor_list_reserve(&copies, program->partition->graph->inputs.count));
    for (size_t i = 0; i < copies.count; i++)
        FRL_TRY(tensor_clone(inputs[i], NULL, &copies.items[i]));
    watched.checker = &checker;
    FRL_TRY(run_partition(&watched, program->partition, inputs, 0, deliveries, outputs));
    FRL_TRY(see_results(&checker, outputs));
    watched.program = program->reference;
    watched.timing = NULL;
    return run_reference(&checker, watched, copies.items);
}
