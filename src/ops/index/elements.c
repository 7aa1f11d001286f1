/* Checking indices and filling memory. */
#include "ops/index/elements.h"

#include "ops/index/axis.h"

enum {
    /* A fill repeats this much of its own start, which stays in L1. A multiple of every size. */
    PATTERN_BYTES = 8 << 10
};

frl_status axis_params_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_int(node, "axis", &((struct axis_params *)params)->axis);
}

frl_status index_check_all(const struct view *indices, int64_t size)
{
    int64_t count = shape_count(&indices->shape);

    for (int64_t i = 0; i < count; i++)
        FRL_TRY(index_check(index_read(indices, i), size));
    return FRL_OK;
}

void index_fill(void *destination, int64_t count, const void *element, int64_t size)
{
    int64_t total = count * size;

    if (count == 0)
        return;
    if (!element) {
        memset(destination, 0, (size_t)total);
        return;
    }
    index_move(destination, element, size);
    for (int64_t done = size; done < total;) {
        int64_t bytes = min64(min64(done, PATTERN_BYTES), total - done);

        memcpy((char *)destination + done, destination, (size_t)bytes);
        done += bytes;
    }
}
