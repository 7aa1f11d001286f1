/* What the operating system lets this process use. */
#ifndef FRL_BASE_THREADS_MACHINE_H
#define FRL_BASE_THREADS_MACHINE_H

#include <stddef.h>

/* The CPUs in the affinity mask, or fewer if a cgroup quota allows fewer. At least 1. */
int machine_usable_cpus(void);

/* The tightest CPU quota, rounded up, of the cgroups that `membership` (the text of
 * /proc/self/cgroup) names under the mount `root`, and of their parents. 0 if there is none. */
int machine_cgroup_cpus(const char *root, const char *membership);

void machine_cpu_name(char *out, size_t capacity);

#endif
