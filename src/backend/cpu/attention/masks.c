/* What masks, windows and causality do to a query's scores. */
#include <math.h>

#include "backend/cpu/attention/head.h"

/* Exporters hide a key with the lowest float. No real score makes up for that, so its weight is 0
 * beside any key that is not hidden so. */
static const float hiding_bias = -1e30F, showing_bias = -1e20F;

static float mask_at(const struct head *head, int64_t query, int64_t key)
{
    const struct head_strides *strides = &head->args->strides[ATTENTION_MASK];
    const int64_t at = query * strides->token + key * strides->feature;

    if (head->args->stored[ATTENTION_MASK] == FRL_BOOL)
        return head->mask[at] ? 0 : -INFINITY;
    return ((const float *)head->mask)[at];
}

struct key_range visible_keys(const struct head *head, int64_t query)
{
    struct key_range keys = window_of(head, query);
    int64_t end = keys.end;

    while (head->mask && end > keys.first && mask_at(head, query, end - 1) <= hiding_bias)
        end--;
    if (end < keys.end && end > keys.first && mask_at(head, query, end - 1) > showing_bias)
        keys.end = end;
    return keys;
}

bool has_no_biases(const struct head *head, int64_t query, struct key_range keys)
{
    const struct head_strides *strides = &head->args->strides[ATTENTION_MASK];
    const struct key_range window = window_of(head, query);
    const int64_t start = query * strides->token;
    int others = 0;

    if (window.first > keys.first || window.end < keys.end)
        return false;
    if (!head->mask || strides->feature != 1 || mask_at(head, query, keys.first) != 0)
        return !head->mask;
    if (head->args->stored[ATTENTION_MASK] == FRL_BOOL)
        return !__builtin_memchr(head->mask + start + keys.first, 0,
                                 (size_t)(keys.end - keys.first));
    for (int64_t key = keys.first; key < keys.end; key++)
        others |= ((const float *)head->mask)[start + key] != 0;
    return !others;
}

void write_biases(const struct head *head, int64_t query, struct key_range keys,
                  float *restrict biases)
{
    const struct head_strides *strides = &head->args->strides[ATTENTION_MASK];
    const struct key_range window = window_of(head, query);
    const int64_t count = keys.end - keys.first, step = strides->feature;
    const int64_t first = clamp64(window.first - keys.first, 0, count),
                  end = clamp64(window.end - keys.first, first, count);
    const int64_t start = query * strides->token + keys.first * step;

    for (int64_t i = 0; i < first; i++)
        biases[i] = -INFINITY;
    for (int64_t i = end; i < count; i++)
        biases[i] = -INFINITY;
    if (!head->mask || step != 1) {
        for (int64_t i = first; i < end; i++)
            biases[i] = head->mask ? mask_at(head, query, keys.first + i) : 0;
    } else if (head->args->stored[ATTENTION_MASK] == FRL_BOOL) {
        for (int64_t i = first; i < end; i++)
            biases[i] = head->mask[start + i] ? 0 : -INFINITY;
    } else {
        for (int64_t i = first; i < end; i++)
            biases[i] = ((const float *)head->mask)[start + i];
    }
}
