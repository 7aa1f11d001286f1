/* CPU quotas, read from cgroup trees that the test lays out. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/threads/machine.h"
#include "support/unit.h"

/* A row with no text is a folder. */
static const char *const tree[][2] = {
    {"pod", NULL},
    {"pod/cpu.max", "250000 100000\n"},
    {"pod/free", NULL},
    {"pod/free/cpu.max", "max 100000\n"},
    {"pod/half", NULL},
    {"pod/half/cpu.max", "50000 100000\n"},
    {"cpu", NULL},
    {"cpu/cpu.cfs_quota_us", "400000\n"},
    {"cpu/cpu.cfs_period_us", "100000\n"},
};

static void the_tightest_quota_above_a_group_counts_rounded_up(void **state)
{
    char root[] = "/tmp/ferrule-test-XXXXXX";

    assert_true(mkdtemp(root) && chdir(root) == 0);
    for (size_t i = 0; i < COUNT_OF(tree); i++) {
        FILE *file = tree[i][1] ? fopen(tree[i][0], "w") : NULL;

        assert_true(file ? fputs(tree[i][1], file) >= 0 && fclose(file) == 0
                         : mkdir(tree[i][0], 0700) == 0);
    }
    assert_int_equal(machine_cgroup_cpus(root, "0::/pod/free\n"), 3);
    assert_int_equal(machine_cgroup_cpus(root, "0::/pod/half\n"), 1);
    assert_int_equal(machine_cgroup_cpus(root, "0::/\n"), 0);
    /* Version 1, in a container whose own group is mounted as the root. */
    assert_int_equal(machine_cgroup_cpus(root, "5:memory:/a\n4:cpu,cpuacct:/docker/a\n"), 4);
    assert_int_equal(machine_cgroup_cpus(root, "3:cpuset:/docker/a\nnonsense\n"), 0);
    for (size_t i = COUNT_OF(tree); i-- > 0;)
        assert_int_equal(remove(tree[i][0]), 0);
    assert_int_equal(remove(root), 0);
}

RUN_TESTS(TEST(the_tightest_quota_above_a_group_counts_rounded_up))
