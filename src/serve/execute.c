/* Running requests, alone or as the rows of one batch. If a batch fails, each of its requests runs
 * alone, so that a bad one harms no other. */
#include <math.h>
#include <string.h>

#include "serve/server.h"

enum {
    /* A client is not asked after before this, which spares quick requests a system call. */
    PATIENT_NANOSECONDS = 5000000,
    /* Up to this, waking other threads costs about as much as the run. */
    QUICK_NANOSECONDS = 100000,
    /* The longest that a run may keep an HTTP thread. */
    HAND_OVER_NANOSECONDS = 1000000,
    /* So many numbers in JSON, or bytes in binary, take about that long to write. */
    HAND_OVER_NUMBERS = 1 << 13,
    HAND_OVER_BYTES = 1 << 20,
    /* A version is quick from half of this on. A slow run takes off a quarter, so that one that
     * was merely interrupted changes nothing. */
    MOST_QUICKNESS = 16
};

/* The size of the first axis, if all inputs share it; else 0. */
static int64_t count_rows(const struct inference *inference)
{
    struct array input;
    int64_t rows = 0;

    for (size_t i = 0; i < inference->input_count; i++) {
        if (array_of_tensor(inference->inputs[i], &input) != FRL_OK || input.rank == 0 ||
            input.count == 0 || (i > 0 && input.shape[0] != rows))
            return 0;
        rows = input.shape[0];
    }
    return rows;
}

bool exchange_read(struct exchange *exchange)
{
    const struct serve_options *options = &exchange->server->options;
    struct inference *inference = &exchange->inference;
    BUDGET_SCOPE(exchange->body.size > SMALL_BODY_BYTES ? exchange->server->budget : NULL);
    const frl_status status = inference_read(&exchange->version->signature, exchange->body.data,
                                             exchange->body.size, exchange->json_bytes, inference);

    exchange->is_read = true;
    if (status != FRL_OK) {
        reply_failure(exchange,
                      status == FRL_OUT_OF_MEMORY ? fail_for_room(exchange->server) : status);
        return false;
    }
    if (inference->timeout > 0 && inference->timeout < options->timeout)
        exchange->deadline = exchange->arrived + (int64_t)(inference->timeout * 1e9);
    if (options->max_batch > 1 && exchange->version->takes_batches)
        exchange->rows = count_rows(inference);
    return true;
}

bool exchange_is_in_vain(struct exchange *exchange)
{
    const int64_t now = clock_now();

    if (exchange->reply.status)
        return true;
    if (now >= exchange->deadline)
        reply_error(exchange, MHD_HTTP_GATEWAY_TIMEOUT, "the deadline of %.3g seconds has passed",
                    (double)(exchange->deadline - exchange->arrived) * 1e-9);
    else if (exchange->server->is_aborting)
        reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is shutting down");
    else if (now - exchange->arrived > PATIENT_NANOSECONDS && client_has_gone(exchange->client))
        reply_error(exchange, HTTP_CLIENT_GONE, "the client has closed its side of the connection");
    return exchange->reply.status != 0;
}

bool can_share_a_batch(const struct exchange *a, const struct exchange *b)
{
    struct array x, y;

    for (size_t i = 0; a->version == b->version && i < a->inference.input_count; i++) {
        if (array_of_tensor(a->inference.inputs[i], &x) != FRL_OK ||
            array_of_tensor(b->inference.inputs[i], &y) != FRL_OK || x.rank != y.rank ||
            memcmp(x.shape + 1, y.shape + 1, (x.rank - 1) * sizeof *x.shape) != 0)
            return false;
    }
    return a->version == b->version;
}

/* One run, for `first` and those after it up to `end`. */
struct run {
    struct exchange *first, *end;
    struct version *version;
    int64_t rows;
    struct region region;
    frl_tensor *inputs, *outputs; /* `inputs` only if they are its own */
    size_t output_count;
};

#define FOR_EACH_MEMBER(each, run) \
    for (struct exchange *each = (run)->first; each != (run)->end; each = each->next) /* NOLINT */

static void run_free(struct run *run)
{
    for (size_t i = 0; run->inputs && i < run->version->signature.inputs.count; i++)
        frl_tensor_release(run->inputs[i]);
    for (size_t i = 0; run->outputs && i < run->output_count; i++)
        frl_tensor_release(run->outputs[i]);
    region_free(&run->region);
}

static bool all_are_in_vain(void *context)
{
    const struct run *run = context;
    bool all = true;

    FOR_EACH_MEMBER(each, run)
    all &= exchange_is_in_vain(each);
    return all;
}

static void note_duration(struct version *version, int64_t nanoseconds)
{
    const int before = version->quickness;
    const int after = (int)clamp64(
        before + (nanoseconds <= QUICK_NANOSECONDS ? 1 : -MOST_QUICKNESS / 4), 0, MOST_QUICKNESS);

    if (after != before)
        version->quickness = after;
}

static frl_status run_model(struct run *run, const frl_tensor *inputs, const size_t *indices)
{
    const struct queue *queue = &run->first->server->queue;
    const bool is_quick = run->first->runs_on_http_thread;
    const frl_run_options options = {
        sizeof options, .timeout_seconds = is_quick ? HAND_OVER_NANOSECONDS * 1e-9 : 0,
        .output_indices = indices, .should_stop = is_quick ? NULL : all_are_in_vain,
        .should_stop_context = run,
        /* Under load a core for each request gives more than all cores for one. */
        .single_threaded = is_quick || (run->first->server->options.workers > 1 &&
                                        queue->running + queue->length > 1)};

    FRL_TRY(REGION_NEW(&run->region, run->outputs, run->output_count));
    run->first->served->figures.runs++;
    return version_run(run->version, inputs, run->outputs, run->output_count, &options);
}

static bool is_quick_to_write(const struct inference *inference, const struct array *outputs)
{
    size_t numbers = 0, bytes = 0;

    for (size_t i = 0; i < inference->output_count; i++) {
        if (inference->outputs[i].is_binary && !inference->outputs[i].classes)
            bytes += outputs[i].count * frl_dtype_size(outputs[i].dtype);
        else
            numbers += outputs[i].count;
    }
    return numbers <= HAND_OVER_NUMBERS && bytes <= HAND_OVER_BYTES;
}

static frl_status answer(struct exchange *exchange, struct array *outputs)
{
    const struct response response = {exchange->served->name, exchange->version->name,
                                      &exchange->version->signature, &exchange->inference, outputs};
    BUDGET_SCOPE(exchange->server->budget);

    if (exchange->runs_on_http_thread && !is_quick_to_write(&exchange->inference, outputs))
        return FRL_TIMEOUT;
    const frl_status status =
        response_write(&response, &exchange->reply.body, &exchange->reply.json_bytes);

    exchange->reply.status = status == FRL_OK ? MHD_HTTP_OK : 0;
    return status == FRL_OUT_OF_MEMORY ? fail_for_room(exchange->server) : status;
}

static frl_status run_alone(struct exchange *exchange)
{
    const struct inference *inference = &exchange->inference;
    __attribute__((cleanup(run_free))) struct run run = {
        exchange, exchange->next, exchange->version, .output_count = inference->output_count};
    struct array *arrays = NULL;
    size_t *indices = NULL;

    FRL_TRY(REGION_NEW(&run.region, indices, run.output_count));
    FRL_TRY(REGION_NEW(&run.region, arrays, run.output_count));
    for (size_t i = 0; i < run.output_count; i++)
        indices[i] = inference->outputs[i].index;
    FRL_TRY(run_model(&run, inference->inputs, indices));
    for (size_t i = 0; i < run.output_count; i++)
        FRL_TRY(array_of_tensor(run.outputs[i], &arrays[i]), "output \"%s\"",
                run.version->signature.outputs.items[indices[i]].name);
    return answer(exchange, arrays);
}

static frl_status join_input(struct run *run, size_t index)
{
    struct array part;
    char *data = NULL;
    BUDGET_SCOPE(run->first->server->budget);

    FRL_TRY(array_of_tensor(run->first->inference.inputs[index], &part));
    const size_t row_bytes = part.count / (size_t)part.shape[0] * frl_dtype_size(part.dtype);

    part.shape[0] = run->rows;
    FRL_TRY(REGION_NEW(&run->region, data, row_bytes * (size_t)run->rows));
    FRL_TRY(frl_tensor_wrap(part.dtype, part.shape, part.rank, data, &run->inputs[index]));
    FOR_EACH_MEMBER(each, run)
    {
        FRL_TRY(array_of_tensor(each->inference.inputs[index], &part));
        data = mempcpy(data, part.data, row_bytes * (size_t)each->rows);
    }
    return FRL_OK;
}

static struct array rows_of(struct array whole, int64_t first, int64_t count)
{
    const size_t row = whole.count / (size_t)whole.shape[0];

    whole.data = row ? (const char *)whole.data + (size_t)first * row * frl_dtype_size(whole.dtype)
                     : whole.data;
    whole.shape[0] = count;
    whole.count = row * (size_t)count;
    return whole;
}

static frl_status run_together(struct exchange *first)
{
    const struct signature *signature = &first->version->signature;
    __attribute__((cleanup(run_free))) struct run run = {first, NULL, first->version,
                                                         .output_count = signature->outputs.count};
    struct array *wholes = NULL, *parts = NULL;
    int64_t row = 0;

    FOR_EACH_MEMBER(each, &run)
    run.rows += each->rows;
    FRL_TRY(REGION_NEW(&run.region, run.inputs, signature->inputs.count));
    FRL_TRY(REGION_NEW(&run.region, wholes, run.output_count));
    FRL_TRY(REGION_NEW(&run.region, parts, run.output_count));
    for (size_t i = 0; i < signature->inputs.count; i++)
        FRL_TRY(join_input(&run, i));
    FRL_TRY(run_model(&run, run.inputs, NULL));
    for (size_t i = 0; i < run.output_count; i++) {
        if (array_of_tensor(run.outputs[i], &wholes[i]) == FRL_OK && wholes[i].rank > 0 &&
            wholes[i].shape[0] == run.rows)
            continue;
        if (atomic_exchange(&run.version->takes_batches, false))
            log_notice(FRL_LOG_WARNING,
                       "%s is not batched: its output \"%s\" has no row for each input row",
                       first->served->name, signature->outputs.items[i].name);
        return FRL_UNSUPPORTED;
    }
    FOR_EACH_MEMBER(each, &run)
    {
        for (size_t i = 0; i < each->inference.output_count; i++)
            parts[i] = rows_of(wholes[each->inference.outputs[i].index], row, each->rows);
        const frl_status status = each->reply.status ? FRL_OK : answer(each, parts);

        if (status != FRL_OK)
            reply_failure(each, status);
        row += each->rows;
    }
    return FRL_OK;
}

/* The time includes the writing of the reply. */
static frl_status run_timed(struct exchange *exchange)
{
    const int64_t start = clock_now();
    const frl_status status = run_alone(exchange);

    note_duration(exchange->version, clock_now() - start);
    return status;
}

void execute(struct exchange *first)
{
    if (first->next)
        run_together(first);
    for (struct exchange *each = first; each; each = each->next) {
        const frl_status status = exchange_is_in_vain(each) ? FRL_OK : run_timed(each);

        if (status != FRL_OK && !each->reply.status)
            reply_failure(each, status);
    }
}

void execute_if_quick(struct exchange *exchange)
{
    if (exchange->version->quickness < MOST_QUICKNESS / 2 || exchange->rows > 0 ||
        exchange_is_in_vain(exchange))
        return;
    exchange->runs_on_http_thread = true;
    const frl_status status = run_timed(exchange);

    exchange->runs_on_http_thread = false;
    if (status == FRL_TIMEOUT)
        exchange->version->quickness = 0;
    else if (status != FRL_OK)
        reply_failure(exchange, status);
}
