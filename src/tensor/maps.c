/* Making and reading maps. */
#include "tensor/maps.h"

#include <stdlib.h>
#include <string.h>

enum {
    SPAN_WORDS = sizeof(struct map_span) / sizeof(int64_t)
};

static const char *element_at(frl_dtype dtype, const void *elements, int64_t index)
{
    return (const char *)elements + index * (int64_t)frl_dtype_size(dtype);
}

int key_compare(frl_dtype dtype, const void *a, const void *b)
{
    if (dtype == FRL_INT64)
        return (*(const int64_t *)a > *(const int64_t *)b) -
               (*(const int64_t *)a < *(const int64_t *)b);
    const frl_string *left = a, *right = b;
    const size_t shared = left->length < right->length ? left->length : right->length;
    const int order = shared ? memcmp(left->data, right->data, shared) : 0;

    return order ? order : (left->length > right->length) - (left->length < right->length);
}

static int compare_positions(const void *a, const void *b, void *context)
{
    const struct view *keys = context;
    const int order =
        key_compare(keys->dtype, element_at(keys->dtype, keys->data, *(const int64_t *)a),
                    element_at(keys->dtype, keys->data, *(const int64_t *)b));

    return order ? order : key_compare(FRL_INT64, a, b);
}

int64_t keys_sort(const struct view *keys, int64_t *positions)
{
    const int64_t count = shape_count(&keys->shape);
    int64_t kept = 0;

    for (int64_t i = 0; i < count; i++)
        positions[i] = i;
    qsort_r(positions, (size_t)count, sizeof *positions, compare_positions, (void *)keys);
    for (int64_t i = 0; i < count; i++) {
        if (i + 1 == count ||
            key_compare(keys->dtype, element_at(keys->dtype, keys->data, positions[i]),
                        element_at(keys->dtype, keys->data, positions[i + 1])) != 0)
            positions[kept++] = positions[i];
    }
    return kept;
}

/* With spans, but no keys and values yet. */
static frl_status create_spans(const struct maps_layout *layout, struct tensor **out)
{
    FRL_TRY(tensor_create_sequence(layout->dtype, MAP_PARTS, out));
    (*out)->kind = layout->kind;
    return tensor_create_passing(FRL_INT64, &(struct shape){2, {layout->map_count, SPAN_WORDS}},
                                 &(*out)->items[MAP_SPANS]);
}

frl_status maps_create(const struct maps_layout *layout, struct tensor **out)
{
    FRL_AUTO(tensor) *maps = NULL;

    FRL_TRY(create_spans(layout, &maps));
    FRL_TRY(tensor_create(layout->key_dtype, &(struct shape){1, {layout->key_count}},
                          &maps->items[MAP_KEYS]));
    FRL_TRY(tensor_create_passing(layout->dtype, &(struct shape){1, {layout->value_count}},
                                  &maps->items[MAP_VALUES]));
    *out = FRL_MOVE(maps);
    return FRL_OK;
}

static void gather(const struct view *to, int64_t first, const void *from, const int64_t *positions,
                   int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)element_at(to->dtype, to->data, first + i),
               element_at(to->dtype, from, positions[i]), frl_dtype_size(to->dtype));
}

frl_status maps_from_entries(struct maps_layout layout, const frl_map *maps, struct tensor **out)
{
    FRL_AUTO(tensor) *result = NULL;
    FRL_BUFFER(int64_t) *positions = NULL;
    int64_t total = 0, longest = 0;

    for (int64_t i = 0; i < layout.map_count; i++) {
        FRL_CHECK(maps[i].count <= (size_t)(MAX_ELEMENTS - total), FRL_INVALID_ARGUMENT,
                  "there are too many entries: the limit is 2^40");
        total += (int64_t)maps[i].count;
        longest = max64(longest, (int64_t)maps[i].count);
    }
    layout.key_count = layout.value_count = total;
    FRL_TRY(maps_create(&layout, &result));
    FRL_TRY(MEMORY_NEW(positions, longest));
    struct map_span *spans = result->items[MAP_SPANS]->view.data;

    for (int64_t i = 0, first = 0; i < layout.map_count; first += spans[i++].count) {
        const struct view keys = {
            layout.key_dtype, {1, {(int64_t)maps[i].count}}, (void *)maps[i].keys};

        spans[i] = (struct map_span){first, first, keys_sort(&keys, positions)};
        gather(&result->items[MAP_KEYS]->view, first, maps[i].keys, positions, spans[i].count);
        gather(&result->items[MAP_VALUES]->view, first, maps[i].values, positions, spans[i].count);
    }
    FRL_TRY(tensor_own_strings(result->items[MAP_KEYS]));
    FRL_TRY(tensor_own_strings(result->items[MAP_VALUES]));
    *out = FRL_MOVE(result);
    return FRL_OK;
}

static struct map_span span_of(const struct tensor *maps, size_t index)
{
    return ((const struct map_span *)maps->items[MAP_SPANS]->view.data)[index];
}

frl_status maps_select(const struct tensor *maps, size_t index, struct tensor **out)
{
    const struct maps_layout layout = {FRL_KIND_MAP, .dtype = maps->view.dtype, .map_count = 1};
    FRL_AUTO(tensor) *map = NULL;

    FRL_TRY(create_spans(&layout, &map));
    map->items[MAP_KEYS] = object_retain(maps->items[MAP_KEYS]);
    map->items[MAP_VALUES] = object_retain(maps->items[MAP_VALUES]);
    *(struct map_span *)map->items[MAP_SPANS]->view.data = span_of(maps, index);
    *out = FRL_MOVE(map);
    return FRL_OK;
}

frl_map maps_entries(const struct tensor *maps, size_t index)
{
    const struct view *keys = &maps->items[MAP_KEYS]->view,
                      *values = &maps->items[MAP_VALUES]->view;
    const struct map_span span = span_of(maps, index);

    return (frl_map){(size_t)span.count, element_at(keys->dtype, keys->data, span.first_key),
                     element_at(values->dtype, values->data, span.first_value)};
}
