/* Messages, and the structs that begin with their size. */
#include <errno.h>
#include <string.h>

#include "base/sized.h"
#include "support/unit.h"

static void a_name_cannot_forge_a_line_but_keeps_its_letters(void **state)
{
    error_record("node %s", "caf\xc3\xa9\n\x1b[2J\xff %s");
    assert_string_equal(frl_last_error(), "node caf\xc3\xa9\\x0a\\x1b[2J\\xff %s");
}

static void a_long_context_leaves_the_cause_in_the_message(void **state)
{
    error_record("the cause");
    error_prefix("%*s", 3 * ERROR_CAPACITY, "name");
    assert_non_null(strstr(frl_last_error(), ": the cause"));
}

static void a_saved_error_comes_back_whole(void **state)
{
    struct saved_error saved;

    error_from_errno(ENOENT, "opening a:b");
    error_save(&saved);
    error_record("another");
    assert_int_equal(error_restore(&saved, FRL_OK), FRL_OK);
    assert_string_equal(frl_last_error(), "another");
    assert_int_equal(error_restore(&saved, FRL_IO_ERROR), FRL_IO_ERROR);
    assert_string_equal(frl_last_error(), "opening a:b: No such file or directory");
    assert_int_equal(frl_last_errno(), ENOENT);
}

struct older {
    size_t size;
    int64_t first;
};

struct newer {
    size_t size;
    int64_t first, second;
};

static void structs_of_older_and_newer_callers_are_read_and_written(void **state)
{
    struct older older = {sizeof older, 5};
    struct newer newer = {0, -1, -1};

    assert_int_equal(sized_read(&older, &newer, sizeof newer), FRL_OK);
    assert_true(newer.first == 5 && newer.second == 0);
    newer = (struct newer){sizeof newer, 6, 0};
    assert_int_equal(sized_read(&newer, &older, sizeof older), FRL_OK);
    assert_int_equal(older.first, 6);
    newer = (struct newer){sizeof newer, 7, 1};
    assert_int_not_equal(sized_read(&newer, &older, sizeof older), FRL_OK);
    older.size = sizeof older;
    assert_int_equal(sized_write(&newer, sizeof newer, &older), FRL_OK);
    assert_true(older.size == sizeof older && older.first == 7);
    older.size = 0;
    assert_int_equal(sized_read(&older, &newer, sizeof newer), FRL_INVALID_ARGUMENT);
}

RUN_TESTS(TEST(a_name_cannot_forge_a_line_but_keeps_its_letters),
          TEST(a_long_context_leaves_the_cause_in_the_message),
          TEST(a_saved_error_comes_back_whole),
          TEST(structs_of_older_and_newer_callers_are_read_and_written))
