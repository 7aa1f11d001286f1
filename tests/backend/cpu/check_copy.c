/* The tiled copy, between any two layouts. It is the same for every instruction set. */
#include "checker.h"
#include "tensor/walk_copy.h"

/* The axes in any order; sometimes with gaps or backwards, or for a source repeated. Returns the
 * elements that it spans. */
static int64_t draw_layout(const struct shape *shape, bool is_source, struct layout *out)
{
    int order[MAX_RANK] = {0};
    int64_t stride = 1, span = 1;

    *out = (struct layout){0};
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t place = draw(0, axis);

        order[axis] = order[place];
        order[place] = axis;
    }
    for (int level = 0; level < shape->rank; level++) {
        const int axis = order[level];
        const int64_t last = shape->dims[axis] - 1;

        if (is_source && draw(0, 9) == 0)
            continue;
        stride += draw(0, 9) == 0;
        out->strides[axis] = draw(0, 9) ? stride : -stride;
        out->offset += out->strides[axis] < 0 ? last * stride : 0;
        span += last * stride;
        stride *= shape->dims[axis];
    }
    return span;
}

static int64_t offset_of(const struct shape *shape, const struct layout *layout, int64_t index)
{
    int64_t offset = layout->offset;

    for (int axis = 0; axis < shape->rank; index /= shape->dims[axis++])
        offset += index % shape->dims[axis] * layout->strides[axis];
    return offset;
}

static void copy_in_shares(const struct tiled_copy *copy, void *to, const void *from,
                           int64_t shares)
{
    for (int64_t share = shares; share-- > 0;)
        tiled_copy_run(copy, to, from, shares, share);
}

CHECK(tiled_copy)
{
    const int64_t size = typical ? 4 : 1 << draw(0, 4);
    struct shape shape = {(int)draw(2, 4),
                          {draw(1, 150), draw(1, draw(0, 1) ? 4 : 40), draw(1, 3), 2}};
    struct layout to, from;
    int64_t to_span = draw_layout(&shape, false, &to), from_span = draw_layout(&shape, true, &from);

    if (typical) {
        shape = (struct shape){3, {1, 64, 784}};
        to = layout_channels_last(&shape);
        from = layout_row_major(&shape);
        to_span = from_span = shape_count(&shape);
    }
    uint8_t *source = guarded_bytes(from_span * size), *actual = guarded_bytes(to_span * size);
    uint8_t *expected = guarded_bytes(to_span * size);
    const struct walk walk = walk_of_copy(&shape, &to, &from);
    const int64_t shares = draw(1, 3), salt = draw(0, UINT8_MAX);
    struct tiled_copy copy;

    for (int64_t i = 0; i < from_span * size; i++)
        source[i] = (uint8_t)(i % 251 + salt);
    memcpy(expected, actual, (size_t)(to_span * size));
    for (int64_t i = 0; i < shape_count(&shape); i++)
        memcpy(expected + offset_of(&shape, &to, i) * size,
               source + offset_of(&shape, &from, i) * size, (size_t)size);
    tiled_copy_prepare(&walk, (size_t)size, &copy);
    MEASURE((double)shape_count(&shape),
            copy_in_shares(&copy, actual + to.offset * size, source + from.offset * size, shares));
    expect(memcmp(actual, expected, (size_t)(to_span * size)), 0, 0);
}
