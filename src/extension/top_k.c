/* The best so far are a heap with their worst at the root, so most scores cost one comparison. */
#include "extension/top_k.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#define SIGN_BIT (UINT64_C(1) << 63)

uint64_t key_of_real(double number)
{
    uint64_t bits = 0;

    if (isnan(number))
        return 0;
    memcpy(&bits, &(double){number == 0 ? 0 : number}, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

uint64_t key_of_integer(int64_t number)
{
    return (uint64_t)number ^ SIGN_BIT;
}

static bool is_worse(struct scored a, struct scored b)
{
    return a.key != b.key ? a.key < b.key : a.index > b.index;
}

static void sift_down(struct scored *heap, size_t size, size_t at, struct scored item)
{
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

void top_k(struct scored *items, size_t count, size_t k)
{
    for (size_t i = k / 2; i-- > 0;)
        sift_down(items, k, i, items[i]);
    for (size_t i = k; k > 0 && i < count; i++) {
        if (is_worse(items[0], items[i]))
            sift_down(items, k, 0, items[i]);
    }
    for (size_t size = k; size-- > 1;) {
        const struct scored last = items[size];

        items[size] = items[0];
        sift_down(items, size, 0, last);
    }
}
