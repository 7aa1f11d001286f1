/* The allocator and its budgets. */
#include <string.h>

#include "base/memory.h"
#include "support/unit.h"

static void blocks_of_every_class_are_aligned_zeroed_and_counted(void **state)
{
    for (size_t bytes = 1; bytes < 8 << 20; bytes = bytes * 2 + bytes % 3) {
        FRL_BUFFER(char) *block = memory_zeroed(bytes, 1);

        assert_int_equal(memory_live_blocks(), 1);
        assert_int_equal((uintptr_t)block % (bytes < 1024 ? 16 : MEMORY_ALIGNMENT), 0);
        assert_true(*block == 0 && memcmp(block, block + 1, bytes - 1) == 0);
        memset(block, 1, bytes);
    }
    assert_int_equal(memory_live_blocks(), 0);
}

static void a_spare_block_is_zeroed_when_it_is_used_again(void **state)
{
    SPARE_BLOCKS_SCOPE;

    for (size_t round = 0; round < 40; round++) {
        size_t bytes = (round * round % 11 + 1) << 18;
        FRL_BUFFER(char) *block = memory_zeroed(bytes, 1);

        assert_true(*block == 0 && memcmp(block, block + 1, bytes - 1) == 0);
        memset(block, 1, bytes);
    }
}

static void a_size_that_overflows_is_refused(void **state)
{
    assert_null(memory_zeroed(SIZE_MAX / 2 + 2, 2));
    assert_non_null(strstr(frl_last_error(), "out of memory"));
}

static void a_budget_limits_its_blocks_and_outlives_its_owner(void **state)
{
    struct budget *budget = NULL;

    assert_int_equal(budget_open(1000, &budget), FRL_OK);
    budget_enter(budget);
    void *block = memory_alloc(600);
    assert_null(memory_alloc(600));
    assert_non_null(strstr(frl_last_error(), "memory limit"));
    budget_enter(NULL);
    assert_in_range(budget_figures(budget).peak_bytes, 600, 700);
    budget_close(budget);
    assert_int_equal(memory_live_blocks(), 2);
    memory_free(block);
    assert_int_equal(memory_live_blocks(), 0);
}

RUN_TESTS(TEST(blocks_of_every_class_are_aligned_zeroed_and_counted),
          TEST(a_spare_block_is_zeroed_when_it_is_used_again),
          TEST(a_size_that_overflows_is_refused),
          TEST(a_budget_limits_its_blocks_and_outlives_its_owner))
