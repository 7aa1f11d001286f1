/* Dealing terms out to sweeps, and giving those their memory. */
#include "backend/cpu/elementwise/terms.h"

enum {
    /* Of the widest type in a sweep. A dozen such strips fit L1. */
    STRIP_BYTES = 2048,
    UNBUFFERED_STRIP = 4096, /* elements, of one operation on dense operands */
    /* The most that a plan keeps of one known term. */
    MOST_KNOWN_ELEMENTS = 64 << 10,
    /* Repeating work on fewer elements takes less time than starting another sweep. */
    FEWEST_ELEMENTS = 256
};

struct scheduler {
    struct terms *terms;
    struct schedule *schedule;
    struct sweep **end;
};

/* A sweep that is being made. Its members are the terms that its root needs. */
struct sketch {
    struct sweep *sweep;
    const struct terms *terms;
    int root;
    struct shape shape;
    struct layout layout;
    int last_reader[MOST_SLOTS]; /* by term; 0 for one that is not a member */
    uint8_t slots[MOST_SLOTS];
};

static struct shape shape_of(const struct terms *terms, uint32_t span)
{
    struct shape shape = terms->request->call->outputs[0].shape;

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = span >> axis & 1 ? shape.dims[axis] : 1;
    return shape;
}

static size_t take_bytes(size_t *total, int64_t bytes)
{
    const size_t offset = *total;

    *total += (size_t)round_up(bytes, MEMORY_ALIGNMENT);
    return offset;
}

/* Also counts them, and finds the strip's length and the number of tasks. */
static void find_members(struct sketch *sketch)
{
    const double work_per_addition = 6;
    const struct term *items = sketch->terms->items;
    struct sweep *sweep = sketch->sweep;
    int64_t widest = 1, cost = 0;

    for (int i = 0; i <= sketch->root; i++)
        sketch->last_reader[i] = i == sketch->root ? i : 0;
    for (int i = sketch->root; i >= 0; i--) {
        if (!sketch->last_reader[i])
            continue;
        widest = max64(widest, (int64_t)frl_dtype_size(items[i].dtype));
        cost += items[i].cost;
        sweep->feed_count += !items[i].operands[0];
        sweep->operation_count += items[i].operands[0] != NULL;
        for (int k = 0; k < ELEMENTWISE_MAX_INPUTS && items[i].operands[k]; k++) {
            int *reader = &sketch->last_reader[items[i].operands[k] - items];

            *reader = *reader ? *reader : i;
        }
    }
    sweep->strip = min64(STRIP_BYTES / widest, sweep->count);
    sweep->tasks =
        cpu_task_count(sketch->terms->request->threads, ceil_div(sweep->count, sweep->strip),
                       work_per_addition * (double)cost * (double)sweep->count);
}

static void make_feed(const struct sketch *sketch, const struct term *leaf, bool is_now,
                      struct feed *feed)
{
    const struct walk walk = walk_of_copy(&sketch->shape, &sketch->layout, &leaf->layout);
    const int64_t length = walk_length(&walk), step = walk_step(&walk, 1);
    const int64_t strip = sketch->sweep->strip;
    const int added = walk.shape.rank == 1;

    *feed = (struct feed){is_now ? (struct place){IN_PLAN, (uintptr_t)leaf->data} : leaf->place,
                          .rank = walk.shape.rank + added,
                          .size = (int64_t)frl_dtype_size(leaf->dtype), .dims = {1}};
    for (int axis = 0; axis < walk.shape.rank; axis++) {
        feed->dims[axis + added] = walk.shape.dims[axis];
        feed->strides[axis + added] = walk.strides[1][axis] * feed->size;
    }
    if (added && step == 1)
        return;
    if (!added && feed->strides[feed->rank - 2] == 0 && length <= 2 * strip)
        feed->kind = FEED_PERIODIC;
    else
        feed->kind = 2 * length >= strip ? FEED_LONG_ROWS : FEED_SHORT_ROWS;
    feed->buffer = take_bytes(&sketch->sweep->worker_bytes,
                              (strip + (feed->kind == FEED_PERIODIC ? length : 0)) * feed->size +
                                  MEMORY_ALIGNMENT);
}

/* A result takes a buffer that no later operation reads, so that few are in use. */
static void make_operations(struct sketch *sketch)
{
    const struct term *items = sketch->terms->items;
    struct sweep *sweep = sketch->sweep;
    const int64_t buffer_bytes = min64(STRIP_BYTES, sweep->strip * (int64_t)sizeof(double));
    struct {
        size_t offset;
        int last_reader;
    } buffers[MOST_SLOTS];
    int count = 0, buffer_count = 0;

    for (int i = 0; i <= sketch->root; i++) {
        if (!sketch->last_reader[i] || !items[i].operands[0])
            continue;
        struct operation *operation = &sweep->operations[count];
        int chosen = 0;

        *operation = items[i].operation;
        for (int k = 0; k < ELEMENTWISE_MAX_INPUTS; k++)
            operation->operands[k] = sketch->slots[items[i].operands[k] - items];
        sketch->slots[i] = (uint8_t)(sweep->feed_count + count++);
        if (i == sketch->root)
            break;
        while (chosen < buffer_count && buffers[chosen].last_reader >= i)
            chosen++;
        if (chosen == buffer_count)
            buffers[buffer_count++].offset = take_bytes(&sweep->worker_bytes, buffer_bytes);
        buffers[chosen].last_reader = sketch->last_reader[i];
        operation->buffer = buffers[chosen].offset;
    }
}

/* For a root over the axes in `span`. Its result lies in the order of the step's output. */
static frl_status make_sweep(const struct terms *terms, const struct term *root, uint32_t span,
                             bool is_now, struct sweep **out, struct layout *layout)
{
    const struct step_request *request = terms->request;
    struct sweep *sweep = NULL;
    struct sketch sketch;

    FRL_TRY(REGION_NEW(request->region, sweep, 1));
    sketch.sweep = *out = sweep;
    sketch.terms = terms;
    sketch.root = (int)(root - terms->items);
    sketch.shape = shape_of(terms, span);
    sketch.layout = span == UINT32_MAX ? request->outputs[0].layout
                                       : layout_like(&sketch.shape, &request->outputs[0].layout);
    *layout = layout_broadcast(&sketch.shape, &sketch.layout, &sketch.shape);
    *sweep = (struct sweep){kernels_of(request->backend), transfer_loops_of(request->backend),
                            .count = shape_count(&sketch.shape),
                            .size = (int64_t)frl_dtype_size(root->dtype)};
    find_members(&sketch);
    FRL_TRY(REGION_NEW(request->region, sweep->feeds, sweep->feed_count));
    FRL_TRY(REGION_NEW(request->region, sweep->operations, sweep->operation_count));
    for (int i = 0, count = 0; i < sketch.root; i++) {
        if (!sketch.last_reader[i] || terms->items[i].operands[0])
            continue;
        sketch.slots[i] = (uint8_t)count;
        make_feed(&sketch, &terms->items[i], is_now, &sweep->feeds[count++]);
    }
    make_operations(&sketch);
    if (sweep->worker_bytes == 0)
        sweep->strip = UNBUFFERED_STRIP;
    return FRL_OK;
}

static void append(struct scheduler *scheduler, struct sweep *sweep)
{
    if (sweep->worker_bytes > scheduler->schedule->worker_bytes)
        scheduler->schedule->worker_bytes = sweep->worker_bytes;
    *scheduler->end = sweep;
    scheduler->end = &sweep->next;
}

static frl_status run_now(struct region *region, struct sweep *sweep, const void **out)
{
    FRL_BUFFER(char) *memory = NULL;
    char *data = NULL;

    FRL_TRY(REGION_NEW(region, data, sweep->count * sweep->size));
    FRL_TRY(MEMORY_NEW(memory, sweep->worker_bytes + 1));
    sweep->destination = (struct place){IN_PLAN, (uintptr_t)data};
    OP_CHECK(sweep_run(sweep, NULL, 0, sweep->count, memory), "an integer is divided by zero");
    *out = data;
    return FRL_OK;
}

/* Makes a term that is smaller than its reader a leaf, if that pays. */
static frl_status hoist(struct scheduler *scheduler, struct term *term)
{
    const struct step_request *request = scheduler->terms->request;
    const struct shape shape = shape_of(scheduler->terms, term->span);
    const bool is_now = term->is_known && shape_count(&shape) <= MOST_KNOWN_ELEMENTS;
    struct term leaf = {term->dtype, term->span, is_now, .cost = 1};
    struct sweep *sweep = NULL;

    if (!is_now && shape_count(&request->call->outputs[0].shape) < FEWEST_ELEMENTS)
        return FRL_OK;
    FRL_TRY(make_sweep(scheduler->terms, term, term->span, is_now, &sweep, &leaf.layout));
    if (is_now) {
        FRL_TRY(run_now(request->region, sweep, &leaf.data));
    } else {
        sweep->destination = (struct place){
            IN_SCRATCH, take_bytes(&scheduler->schedule->shared_bytes, sweep->count * sweep->size)};
        append(scheduler, sweep);
    }
    leaf.place = sweep->destination;
    *term = leaf;
    return FRL_OK;
}

frl_status schedule_terms(struct terms *terms, struct schedule *out)
{
    struct scheduler scheduler = {terms, out, &out->first};
    struct sweep *last = NULL;
    struct layout layout;

    *out = (struct schedule){0};
    for (struct term *term = terms->items; term < terms->items + terms->count; term++) {
        for (int k = 0; k < ELEMENTWISE_MAX_INPUTS && term->operands[k]; k++) {
            struct term *operand = term->operands[k];

            if (operand->operands[0] && operand->span != term->span)
                FRL_TRY(hoist(&scheduler, operand));
        }
    }
    FRL_TRY(make_sweep(terms, &terms->items[terms->count - 1], UINT32_MAX, false, &last, &layout));
    last->destination.memory = IN_OUTPUT;
    append(&scheduler, last);
    return FRL_OK;
}
