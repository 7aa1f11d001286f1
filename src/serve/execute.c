/* Running a request and writing its reply. If a batch fails, each of its requests runs alone, so
 * that a bad one harms no other. */
#include "serve/execute.h"
#include "serve/server.h"

enum {
    /* A client is not asked after before this, which spares quick requests a system call. */
    PATIENT_NANOSECONDS = 5000000,
    /* The longest that a run may keep a front's thread. */
    HAND_OVER_NANOSECONDS = 1000000,
    /* So many numbers in JSON, or bytes in binary, take about that long to write. */
    HAND_OVER_NUMBERS = 1 << 13,
    HAND_OVER_BYTES = 1 << 20,
    HAND_OVER_COMPRESSED_BYTES = 32 << 10
};

bool exchange_read(struct exchange *exchange)
{
    const int64_t start = clock_now();
    const frl_status status = exchange_parse(exchange, &exchange->version->signature);
    const double timeout = exchange->inference.timeout;

    exchange->is_read = true;
    if (status != FRL_OK) {
        reply_failure(exchange, status);
        return false;
    }
    if (timeout > 0 && timeout * 1e9 < (double)(exchange->deadline - exchange->arrived))
        exchange->deadline = exchange->arrived + (int64_t)(timeout * 1e9);
    if (exchange->version->takes_batches)
        batch_measure(exchange);
    exchange->nanoseconds.reading = clock_now() - start;
    return true;
}

bool exchange_is_in_vain(struct exchange *exchange)
{
    const int64_t now = clock_now();

    if (exchange->reply.status)
        return true;
    if (now >= exchange->deadline)
        reply_error(exchange, HTTP_TIMEOUT, "the deadline of %.3g seconds has passed",
                    (double)(exchange->deadline - exchange->arrived) * 1e-9);
    else if (now >= exchange->start_deadline)
        reply_error(exchange, HTTP_TIMEOUT, "it has waited the %.3g seconds that this model allows",
                    exchange->version->settings->limits.queue_timeout);
    else if (exchange->server->is_aborting)
        reply_error(exchange, HTTP_UNAVAILABLE, "the server is shutting down");
    else if (now - exchange->arrived > PATIENT_NANOSECONDS && exchange->front->has_gone(exchange))
        reply_error(exchange, HTTP_CLIENT_GONE,
                    "the client has cancelled it, or closed its side of the connection");
    return exchange->reply.status != 0;
}

struct members {
    struct exchange *first, *end;
};

static bool all_are_in_vain(void *context)
{
    const struct members *members = context;
    bool all = true;

    for (struct exchange *each = members->first; each != members->end; each = each->next)
        all &= exchange_is_in_vain(each);
    return all;
}

/* Under load a core for each request gives more than all cores for one. The later requests of its
 * own sequence are no load, as they cannot start. */
static bool has_rivals(const struct exchange *first)
{
    const struct queue *queue = &first->server->queue;

    return first->server->options.workers > 1 &&
           queue->running + queue->length > (first->sequence ? first->sequence->pending : 1);
}

/* Of a request that ran: 1 unless its first axis is known to be a batch. */
static int64_t rows_of(const struct exchange *exchange)
{
    struct array input = {0};

    if (exchange->rows == 0 && exchange->version->signature.most_rows > 0 &&
        exchange->inference.input_count > 0)
        array_of_tensor(exchange->inference.inputs[0], &input);
    return max64(input.rank ? input.shape[0] : exchange->rows, 1);
}

frl_status execute_job(struct exchange *first, struct exchange *end, struct job *job)
{
    const bool is_quick = first->runs_on_front, is_joined = first->next != end;
    const int64_t start = clock_now();
    struct version *version = first->version;
    struct members members = {first, end};
    int64_t rows = 0, elements = 0;

    job->options = (frl_run_options){.timeout_seconds = is_quick ? HAND_OVER_NANOSECONDS * 1e-9 : 0,
                                     .should_stop = is_quick ? NULL : all_are_in_vain,
                                     .should_stop_context = &members,
                                     .single_threaded = is_quick || has_rivals(first)};
    for (struct exchange *each = first; each != end && !is_quick; each = each->next)
        each->start_deadline = NO_DEADLINE;
    first->served->figures.runs++;
    const uint64_t ticket = version->runs_begun++;
    const bool began_alone = version->runs_ended == ticket;
    const frl_status status = version_run(version, job);

    first->ran_alone = began_alone && version->runs_begun == ticket + 1;
    version->runs_ended++;
    FRL_TRY(status);
    const int64_t nanoseconds = clock_now() - start;

    for (struct exchange *each = first; each != end; each = each->next) {
        each->nanoseconds.waiting = start - each->arrived - each->nanoseconds.reading;
        each->nanoseconds.running = nanoseconds;
        rows += rows_of(each);
        elements += each->elements;
    }
    metrics_count_run(first, rows, nanoseconds);
    if (is_joined || first->was_kept_apart)
        pace_note_run(&first->version->pace, is_joined, elements,
                      nanoseconds *
                          (job->options.single_threaded ? 1 : first->server->options.workers));
    return FRL_OK;
}

static bool is_quick_to_write(const struct exchange *exchange, const struct array *outputs)
{
    const struct inference *inference = &exchange->inference;
    size_t numbers = 0, bytes = 0;

    for (size_t i = 0; i < inference->output_count; i++) {
        if (inference->outputs[i].is_binary && !inference->outputs[i].classes)
            bytes += outputs[i].count * frl_dtype_size(outputs[i].dtype);
        else
            numbers += outputs[i].count;
    }
    return numbers <= HAND_OVER_NUMBERS &&
           bytes <= (exchange->accepted_encoding ? HAND_OVER_COMPRESSED_BYTES : HAND_OVER_BYTES);
}

frl_status execute_answer(struct exchange *exchange, struct array *outputs)
{
    const struct response response = {.model = exchange->served->name,
                                      .version = exchange->version->name,
                                      .signature = &exchange->version->signature,
                                      .inference = &exchange->inference,
                                      .outputs = outputs};
    const int64_t start = clock_now();
    BUDGET_SCOPE(exchange->server->budget);
    REGION_SCOPE(classes);

    if (exchange->runs_on_front && !is_quick_to_write(exchange, outputs))
        return FRL_TIMEOUT;
    frl_status status = response_classify(&response, &classes);

    if (status == FRL_OK)
        status = exchange->front->codec.write(&response, &exchange->reply.body,
                                              &exchange->reply.json_bytes);
    FRL_TRY(status == FRL_OUT_OF_MEMORY ? fail_for_room(exchange->server) : status);
    exchange->reply.status = HTTP_OK;
    exchange->nanoseconds.writing = clock_now() - start;
    exchange->version->figures.answered_rows += (uint64_t)rows_of(exchange);
    return FRL_OK;
}

static void run_alone(struct exchange *exchange, bool is_second_try);

/* A version that no trial could prove has failed. If the one before it answers, that one is to
 * serve again; if not, the request was wrong. Tells whether there is such a one. */
static bool fall_back(struct exchange *exchange)
{
    FRL_AUTO(version) *untried = NULL;

    {
        PTHREAD_LOCK_SCOPE(&exchange->server->repository.lock);

        if (!exchange->version->fallback || exchange->sequence || *exchange->version_name)
            return false;
        untried = exchange->version;
        exchange->version = object_retain(untried->fallback);
    }
    if (exchange_read(exchange))
        run_alone(exchange, false);
    if (exchange->reply.status == HTTP_OK)
        untried->is_disproved = true;
    return true;
}

/* It sets a reply, unless a run on the front's thread takes too long. */
static void run_alone(struct exchange *exchange, bool is_second_try)
{
    const struct inference *inference = &exchange->inference;
    struct version *version = exchange->version;
    const int64_t start = clock_now();

    if (exchange->sequence && !sequence_prepare(exchange))
        return;
    SCOPED_JOB job = {.inputs = inference->inputs,
                      .wanted = inference->outputs,
                      .output_count = inference->output_count,
                      .mark = &exchange->mark,
                      .predictor =
                          exchange->sequence ? exchange->sequence->predictor : (frl_predictor){0}};
    frl_status status = execute_job(exchange, exchange->next, &job);

    /* Its predictor may have held a larger arena from an earlier run, which the refusal has freed.
     */
    if (status == FRL_OUT_OF_MEMORY && !is_second_try && !job.has_run) {
        run_alone(exchange, true);
        return;
    }
    if (status != FRL_OK && version_is_at_fault(version, status, inference->inputs)) {
        status = FRL_FAIL(FRL_INTERNAL, "version %s of the model cannot run: %s", version->name,
                          frl_last_error());
        if (fall_back(exchange))
            return;
    }
    if (status == FRL_OK)
        status = execute_answer(exchange, job.outputs);
    pace_note_request(&version->pace, clock_now() - start);
    if (status == FRL_TIMEOUT && exchange->runs_on_front)
        version->pace.quickness = 0;
    else if (status != FRL_OK && !exchange->reply.status)
        reply_failure(exchange, status);
    if (exchange->sequence)
        sequence_note_run(exchange, job.has_run);
}

void execute(struct exchange *first)
{
    for (struct exchange *each = first; first->next && each; each = each->next)
        exchange_is_in_vain(each);
    if (first->next)
        batch_execute(first);
    for (struct exchange *each = first; each; each = each->next) {
        if (!exchange_is_in_vain(each))
            run_alone(each, false);
    }
}

void execute_if_quick(struct exchange *exchange)
{
    const bool is_to_wait = exchange->rows > 0 &&
                            exchange->version->settings->limits.batch_wait > SHORTEST_WAIT_SECONDS;

    if (!pace_is_quick(&exchange->version->pace) || is_to_wait || exchange->sequence ||
        !exchange->version->has_passed || exchange_is_in_vain(exchange))
        return;
    exchange->runs_on_front = true;
    run_alone(exchange, false);
    exchange->runs_on_front = false;
}
