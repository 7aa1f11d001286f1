/* Choosing the best scores. */
#include <math.h>

#include "extension/top_k.h"
#include "support/unit.h"

enum {
    MOST_SCORES = 24
};

static void the_best_come_first_and_ties_keep_their_order(void **state)
{
    uint64_t seed = 1, keys[MOST_SCORES];
    struct scored items[MOST_SCORES];

    for (size_t count = 0; count <= MOST_SCORES; count++) {
        for (size_t k = 0; k <= count; k++) {
            for (size_t i = 0; i < count; i++) {
                seed = seed * 6364136223846793005U + 1;
                items[i] = (struct scored){keys[i] = seed >> 61, i};
            }
            top_k(items, count, k);
            for (size_t place = 0; place < k; place++) {
                const size_t index = items[place].index;
                size_t better = 0;

                for (size_t i = 0; i < count; i++)
                    better += keys[i] > keys[index] || (keys[i] == keys[index] && i < index);
                assert_int_equal(better, place);
            }
        }
    }
}

static void keys_are_in_the_order_of_their_numbers(void **state)
{
    const double rising[] = {NAN, -INFINITY, -2, -1e-310, 0, 1e-310, 2, INFINITY};

    for (size_t i = 1; i < sizeof rising / sizeof *rising; i++)
        assert_true(key_of_real(rising[i - 1]) < key_of_real(rising[i]));
    assert_true(key_of_real(-0.0) == key_of_real(0));
    assert_true(key_of_integer(INT64_MIN) < key_of_integer(-1));
    assert_true(key_of_integer(-1) < key_of_integer(INT64_MAX - 1));
    assert_true(key_of_integer(INT64_MAX - 1) < key_of_integer(INT64_MAX));
}

RUN_TESTS(TEST(the_best_come_first_and_ties_keep_their_order),
          TEST(keys_are_in_the_order_of_their_numbers))
