/* Choosing the best of some scores. */
#ifndef FRL_EXTENSION_TOP_K_H
#define FRL_EXTENSION_TOP_K_H

#include <stddef.h>
#include <stdint.h>

/* Keys are integers, since doubles could not keep the order of 64-bit scores. */
struct scored {
    uint64_t key;
    size_t index;
};

/* Keys in the order of their numbers. NaN is the lowest. */
uint64_t key_of_real(double number);
uint64_t key_of_integer(int64_t number);

/* Moves the `k` highest of `count` to the front, from the highest down. Among equals the lower
 * index comes first. `k` is at most `count`. */
void top_k(struct scored *items, size_t count, size_t k);

#endif
