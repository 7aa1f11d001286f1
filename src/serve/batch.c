/* Requests as the rows of one run. Where the settings say how, shorter ones are padded to the
 * longest, and their outputs are cut back. */
#include <string.h>

#include "serve/execute.h"
#include "serve/server.h"

enum {
    /* Settings cannot prove that a model ignores its padding. So the first padded batches, and some
     * later ones, are checked against a lone run of their shortest request. */
    FIRST_CHECKED = 4,
    CHECK_INTERVAL = 64
};

struct batch {
    struct exchange *first, *shortest;
    struct version *version;
    int64_t rows, length; /* the length is 0 unless some are padded */
    struct region region;
    frl_tensor *inputs;
};

void batch_measure(struct exchange *exchange)
{
    const struct version *version = exchange->version;
    int64_t rows = 0, length = 0;
    struct array input;

    for (size_t i = 0; i < exchange->inference.input_count; i++) {
        const size_t axis = version->signature.inputs.items[i].length_axis;

        if (array_of_tensor(exchange->inference.inputs[i], &input) != FRL_OK ||
            input.rank <= axis || input.count == 0 || (i > 0 && input.shape[0] != rows))
            return;
        rows = input.shape[0];
        exchange->elements += (int64_t)input.count;
        if (axis > 0)
            length = length == 0 || length == input.shape[axis] ? input.shape[axis] : -1;
    }
    exchange->rows = rows;
    exchange->length = version->takes_padding ? max64(length, 0) : 0;
}

bool can_share_a_batch(const struct exchange *a, const struct exchange *b)
{
    struct array x, y;

    if (a->version != b->version || !a->length != !b->length)
        return false;
    for (size_t i = 0; i < a->inference.input_count; i++) {
        const size_t padded = a->length ? a->version->signature.inputs.items[i].length_axis : 0;

        if (array_of_tensor(a->inference.inputs[i], &x) != FRL_OK ||
            array_of_tensor(b->inference.inputs[i], &y) != FRL_OK || x.rank != y.rank)
            return false;
        for (size_t axis = 1; axis < x.rank; axis++) {
            if (axis != padded && x.shape[axis] != y.shape[axis])
                return false;
        }
    }
    return true;
}

static void batch_free(struct batch *batch)
{
    for (size_t i = 0; batch->inputs && i < batch->version->signature.inputs.count; i++)
        frl_tensor_release(batch->inputs[i]);
    region_free(&batch->region);
}

/* The elements from `axis` on. */
static size_t count_from(const struct array *array, size_t axis)
{
    size_t count = 1;

    for (; axis < array->rank; axis++)
        count *= (size_t)array->shape[axis];
    return count;
}

static frl_status join_input(struct batch *batch, size_t index)
{
    const struct port *port = &batch->version->signature.inputs.items[index];
    const size_t axis = batch->length ? port->length_axis : 0;
    const size_t size = frl_dtype_size(port->info.dtype);
    struct array whole, part;
    BUDGET_SCOPE(batch->first->server->budget);

    FRL_TRY(array_of_tensor(batch->first->inference.inputs[index], &whole));
    whole.shape[axis] = batch->length;
    whole.shape[0] = batch->rows;
    char *data = region_alloc(&batch->region, count_from(&whole, 0), size);

    if (!data)
        return FRL_OUT_OF_MEMORY;
    FRL_TRY(frl_tensor_wrap(whole.dtype, whole.shape, whole.rank, data, &batch->inputs[index]));
    for (const struct exchange *each = batch->first; each; each = each->next) {
        FRL_TRY(array_of_tensor(each->inference.inputs[index], &part));
        const size_t line = count_from(&part, axis);

        for (size_t at = 0; at < part.count; at += line) {
            data = mempcpy(data, (const char *)part.data + at * size, line * size);
            for (size_t i = axis ? count_from(&whole, axis) - line : 0; i > 0; i--)
                data = mempcpy(data, port->filler, size);
        }
    }
    return FRL_OK;
}

/* Of the request whose rows begin at `row`. */
static frl_status take_part(struct batch *batch, const struct array *wholes, size_t index,
                            const struct exchange *member, int64_t row, struct array *out)
{
    const struct array *whole = &wholes[index];
    const size_t axis = batch->version->signature.outputs.items[index].length_axis;
    const size_t size = frl_dtype_size(whole->dtype);
    const size_t offset = (size_t)row * count_from(whole, 1) * size;
    const char *source = offset ? (const char *)whole->data + offset : whole->data;

    *out = *whole;
    out->shape[0] = member->rows;
    out->data = source;
    if (batch->length && axis)
        out->shape[axis] = member->length;
    out->count = count_from(out, 0);
    if (!batch->length || !axis || member->length == batch->length || out->count == 0)
        return FRL_OK;
    BUDGET_SCOPE(member->server->budget);
    const size_t line = count_from(out, axis) * size, stride = count_from(whole, axis) * size;
    char *data = region_alloc(&batch->region, out->count, size);

    out->data = data;
    for (size_t i = 0; data && i < out->count * size / line; i++)
        memcpy(data + i * line, source + i * stride, line);
    return data ? FRL_OK : FRL_OUT_OF_MEMORY;
}

/* Within rounding, as a share of the largest element. */
static frl_status compare_arrays(const struct array *lone, const struct array *padded,
                                 bool is_coarse, bool *are_alike)
{
    const double share = is_coarse || frl_dtype_size(lone->dtype) == 2 ? 2e-2 : 1e-4;
    frl_comparison comparison = FRL_SIZED(frl_comparison);
    SCOPED_TENSOR expected = {0};
    SCOPED_TENSOR actual = {0};

    *are_alike = lone->dtype == padded->dtype && lone->rank == padded->rank &&
                 memcmp(lone->shape, padded->shape, lone->rank * sizeof *lone->shape) == 0;
    if (!*are_alike)
        return FRL_OK;
    FRL_TRY(array_to_tensor(lone, &expected));
    FRL_TRY(array_to_tensor(padded, &actual));
    FRL_TRY(frl_tensor_compare(actual, expected, share, &comparison));
    *are_alike = !comparison.differs;
    return FRL_OK;
}

static frl_status stop_padding(const struct batch *batch, size_t output, const char *reason)
{
    if (atomic_exchange(&batch->version->takes_padding, false))
        log_notice(FRL_LOG_WARNING, "%s is not padded: its output \"%s\" %s",
                   batch->first->served->name,
                   batch->version->signature.outputs.items[output].info.name, reason);
    return FRL_UNSUPPORTED;
}

static frl_status check_shapes(const struct batch *batch, const struct array *wholes)
{
    const struct ports *ports = &batch->version->signature.outputs;

    for (size_t i = 0; i < ports->count; i++) {
        const size_t axis = batch->length ? ports->items[i].length_axis : 0;

        if (wholes[i].rank == 0 || wholes[i].shape[0] != batch->rows) {
            if (atomic_exchange(&batch->version->takes_batches, false))
                log_notice(FRL_LOG_WARNING,
                           "%s is not batched: its output \"%s\" has no row for each input row",
                           batch->first->served->name, ports->items[i].info.name);
            return FRL_UNSUPPORTED;
        }
        if (axis > 0 && (axis >= wholes[i].rank || wholes[i].shape[axis] != batch->length))
            return stop_padding(batch, i, "does not have the inputs' length where it is trimmed");
    }
    return FRL_OK;
}

static frl_status check_padding(struct batch *batch, const struct array *wholes)
{
    struct version *version = batch->version;
    struct exchange *shortest = batch->shortest;
    const bool is_coarse = shortest->server->options.model.precision != FRL_PRECISION_FP32;
    SCOPED_JOB alone = {shortest->inference.inputs, NULL, version->signature.outputs.count};
    struct array part;
    bool are_alike = false;
    int64_t row = 0;

    for (const struct exchange *each = batch->first; each != shortest; each = each->next)
        row += each->rows;
    FRL_TRY(execute_job(shortest, shortest->next, &alone));
    for (size_t i = 0; i < alone.output_count; i++) {
        FRL_TRY(take_part(batch, wholes, i, shortest, row, &part));
        FRL_TRY(compare_arrays(&alone.outputs[i], &part, is_coarse, &are_alike));
        if (!are_alike)
            return stop_padding(batch, i, "in a padded batch differs from a lone run's");
    }
    return FRL_OK;
}

static frl_status answer(struct batch *batch, const struct array *wholes, struct exchange *member,
                         int64_t row)
{
    const struct inference *inference = &member->inference;
    struct array *parts = NULL;

    FRL_TRY(REGION_NEW(&batch->region, parts, inference->output_count));
    for (size_t i = 0; i < inference->output_count; i++)
        FRL_TRY(take_part(batch, wholes, inference->outputs[i].index, member, row, &parts[i]));
    const frl_status status = execute_answer(member, parts);

    if (status != FRL_OK)
        reply_failure(member, status);
    return FRL_OK;
}

static frl_status run(struct batch *batch)
{
    struct version *version = batch->version;
    const struct signature *signature = &version->signature;
    int64_t row = 0;

    FRL_TRY(REGION_NEW(&batch->region, batch->inputs, signature->inputs.count));
    for (size_t i = 0; i < signature->inputs.count; i++)
        FRL_TRY(join_input(batch, i));
    SCOPED_JOB job = {batch->inputs, NULL, signature->outputs.count};

    FRL_TRY(execute_job(batch->first, NULL, &job));
    FRL_TRY(check_shapes(batch, job.outputs));
    if (batch->length) {
        const uint64_t passed = version->padded_batches;

        if (passed < FIRST_CHECKED || passed % CHECK_INTERVAL == 0)
            FRL_TRY(check_padding(batch, job.outputs));
        version->padded_batches++;
    }
    for (struct exchange *each = batch->first; each; row += each->rows, each = each->next) {
        if (!each->reply.status)
            FRL_TRY(answer(batch, job.outputs, each, row));
    }
    return FRL_OK;
}

void batch_execute(struct exchange *first)
{
    __attribute__((cleanup(batch_free))) struct batch batch = {first, first, first->version};

    for (struct exchange *each = first; each; each = each->next) {
        batch.rows += each->rows;
        batch.length = max64(batch.length, each->length);
        batch.shortest = each->length < batch.shortest->length ? each : batch.shortest;
    }
    batch.length = batch.shortest->length < batch.length ? batch.length : 0;
    if (batch.length == 0 || batch.version->takes_padding)
        run(&batch);
    memory_take_refusal();
}
