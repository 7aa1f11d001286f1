/* Maps, and sequences of them. However many maps it holds, such a tensor is three others: all the
 * keys, all the values, and a span of both for each map. It owns them, and they never change. */
#ifndef FRL_TENSOR_MAPS_H
#define FRL_TENSOR_MAPS_H

#include "tensor/tensor.h"

/* Its keys ascend strictly. */
struct map_span {
    int64_t first_key, first_value, count;
};

struct maps_layout {
    frl_tensor_kind kind;
    frl_dtype key_dtype, dtype;
    int64_t key_count, value_count, map_count;
};

/* The caller fills the three parts, and makes them own their strings. */
frl_status maps_create(const struct maps_layout *layout, struct tensor **out);

/* From entries in any order; the layout's counts of keys and values are not read. */
frl_status maps_from_entries(struct maps_layout layout, const frl_map *maps, struct tensor **out);

/* Map `index`, which must be there, as a tensor of its own. */
frl_status maps_select(const struct tensor *maps, size_t index, struct tensor **out);

static inline size_t maps_count(const struct tensor *maps)
{
    return (size_t)maps->items[MAP_SPANS]->view.shape.dims[0];
}

frl_map maps_entries(const struct tensor *maps, size_t index);

/* Negative, zero or positive, as key `a` comes before, with or after `b`. */
int key_compare(frl_dtype dtype, const void *a, const void *b);

/* Writes the positions of the distinct keys, in ascending order of those, and returns their count.
 * Of equal keys it takes the last. `positions` has room for all. */
int64_t keys_sort(const struct view *keys, int64_t *positions);

#endif
