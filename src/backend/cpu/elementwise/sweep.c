/* Running a sweep. */
#include "backend/cpu/elementwise/sweep.h"

/* Where an element of a feed is. */
struct position {
    const char *row;
    int64_t column;
    int64_t rows_left; /* that follow at one stride, with this one */
};

struct cursor {
    const char *origin;
    struct position position;
    /* The buffer starts with so many elements of this row's repetition. */
    const char *held;
    int64_t held_count;
};

static char *address_of(struct place place, const struct step_call *call)
{
    switch (place.memory) {
    case IN_INPUT:
        return call->inputs[place.at];
    case IN_OUTPUT:
        return call->outputs[0];
    case IN_SCRATCH:
        return (char *)call->scratch + place.at;
    default:
        return (char *)place.at;
    }
}

/* Takes the lowest digit off an index. */
static int64_t take_digit(int64_t *index, int64_t base)
{
    const int64_t whole = *index;

    *index = whole < base ? 0 : floor_div(whole, base);
    return whole - *index * base;
}

static struct position locate(const struct feed *feed, const char *origin, int64_t index)
{
    const int outer = feed->rank - 2;
    const int64_t column = take_digit(&index, feed->dims[outer + 1]);
    const int64_t row = take_digit(&index, feed->dims[outer]);
    int64_t offset = row * feed->strides[outer];

    for (int axis = outer - 1; axis >= 0; axis--)
        offset += take_digit(&index, feed->dims[axis]) * feed->strides[axis];
    return (struct position){origin + offset, column, feed->dims[outer] - row};
}

/* Lays out `count` elements from `at`, which is that of element `first`. */
static void gather(const struct sweep *sweep, const struct feed *feed, const char *origin,
                   struct position at, int64_t first, int64_t count, char *buffer)
{
    const int64_t length = feed->dims[feed->rank - 1], step = feed->strides[feed->rank - 1];
    const int64_t stride = feed->strides[feed->rank - 2], end = first + count;

    for (;;) {
        struct patch patch = {.source = at.row + at.column * step,
                              .rows = 1,
                              .length = min64(length - at.column, end - first),
                              .stride = stride,
                              .step = step,
                              .size = feed->size};

        if (patch.length == length)
            patch.rows = min64(at.rows_left, floor_div(end - first, length));
        sweep->transfers->lay_out(&patch, buffer);
        buffer += patch.rows * patch.length * feed->size;
        first += patch.rows * patch.length;
        if (first == end)
            return;
        at = patch.rows < at.rows_left
                 ? (struct position){at.row + patch.rows * stride, 0, at.rows_left - patch.rows}
                 : locate(feed, origin, first);
    }
}

/* The strip's elements, where they lie or else in the buffer. */
static const char *fetch(const struct sweep *sweep, const struct feed *feed, struct cursor *cursor,
                         int64_t first, int64_t count, char *buffer)
{
    const int64_t length = feed->dims[feed->rank - 1], step = feed->strides[feed->rank - 1];
    struct position at = cursor->position;
    const bool in_one_row = at.column + count <= length;

    if (in_one_row && step == feed->size)
        return at.row + at.column * step;
    if (in_one_row && step == 0) {
        at.column = 0;
    } else if (feed->kind != FEED_PERIODIC || at.column + count > at.rows_left * length) {
        gather(sweep, feed, cursor->origin, at, first, count, buffer);
        cursor->held = NULL;
        return buffer;
    }
    if (cursor->held != at.row || cursor->held_count < at.column + count) {
        cursor->held = at.row;
        cursor->held_count =
            step == 0 ? count : min64(length + sweep->strip, at.rows_left * length);
        gather(sweep, feed, cursor->origin, (struct position){at.row, 0, at.rows_left},
               first - at.column, cursor->held_count, buffer);
    }
    return buffer + at.column * feed->size;
}

static void operate(const struct sweep *sweep, const struct operation *operation,
                    const void *const *slots, struct block *block)
{
    const void *x = slots[operation->operands[0]], *y = slots[operation->operands[1]];

    switch (operation->kind) {
    case RUN_UNARY:
        sweep->kernels->unary(operation->function, x, block->output, block->count);
        break;
    case RUN_BINARY:
        sweep->kernels->binary(operation->function.code, (struct stream_of_floats){x},
                               (struct stream_of_floats){y}, block->output, block->count);
        break;
    case RUN_CONVERSION:
        dtype_convert(operation->to, block->output, operation->from, x, block->count);
        break;
    default:
        block->inputs[0] = x;
        block->inputs[1] = y;
        block->inputs[2] = slots[operation->operands[2]];
        block->alpha = operation->function.alpha;
        block->beta = operation->function.beta;
        operation->loop(block);
    }
}

/* Moves the cursors to element `first`, and returns the length of its strip. */
static int64_t start_strip(const struct sweep *sweep, struct cursor *cursors, int64_t first,
                           int64_t end)
{
    int64_t count = min64(sweep->strip, end - first);

    for (int i = 0; i < sweep->feed_count; i++) {
        const struct feed *feed = &sweep->feeds[i];

        if (feed->kind != FEED_DENSE)
            cursors[i].position = locate(feed, cursors[i].origin, first);
        if (feed->kind == FEED_LONG_ROWS)
            count = min64(count, feed->dims[feed->rank - 1] - cursors[i].position.column);
    }
    return count;
}

bool sweep_run(const struct sweep *sweep, const struct step_call *call, int64_t first, int64_t end,
               char *memory)
{
    char *const destination = address_of(sweep->destination, call);
    struct cursor cursors[MOST_SLOTS];
    const void *slots[MOST_SLOTS];
    struct block block = {0};

    for (int i = 0; i < sweep->feed_count; i++)
        cursors[i] = (struct cursor){address_of(sweep->feeds[i].place, call)};
    for (; first < end; first += block.count) {
        block.count = start_strip(sweep, cursors, first, end);
        for (int i = 0; i < sweep->feed_count; i++) {
            const struct feed *feed = &sweep->feeds[i];

            slots[i] = feed->kind == FEED_DENSE ? cursors[i].origin + first * feed->size
                                                : fetch(sweep, feed, &cursors[i], first,
                                                        block.count, memory + feed->buffer);
        }
        for (int i = 0; i < sweep->operation_count; i++) {
            const struct operation *operation = &sweep->operations[i];

            block.output = i + 1 < sweep->operation_count ? memory + operation->buffer
                                                          : destination + first * sweep->size;
            operate(sweep, operation, slots, &block);
            slots[sweep->feed_count + i] = block.output;
        }
    }
    return !block.divided_by_zero;
}
