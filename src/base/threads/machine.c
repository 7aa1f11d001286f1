/* Reading the affinity mask, cgroups and /proc. */
#include "base/threads/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"

/* Leaves an empty string if the file cannot be read. */
static void read_start(const char *folder, const char *name, char *text, size_t capacity)
{
    char path[PATH_MAX + NAME_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, capacity - 1);
    text[max64(length, 0)] = '\0';
    if (descriptor >= 0)
        close(descriptor);
}

static int64_t quota_of_group(const char *folder, bool unified)
{
    char text[64];
    char *rest = NULL;

    read_start(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", text, sizeof text);
    int64_t quota = strtoll(text, &rest, 10);
    if (!unified)
        read_start(folder, "cpu.cfs_period_us", text, sizeof text);
    int64_t period = strtoll(unified ? rest : text, NULL, 10);
    return quota > 0 && period > 0 ? ceil_div(quota, period) : INT_MAX;
}

/* A container often has its own group mounted as the root, so missing folders are passed over. */
static int64_t quota_up_from(const char *root, const char *group, int length, bool unified)
{
    const char *controller = unified ? "" : "/cpu";
    size_t root_length = strlen(root) + strlen(controller);
    char folder[PATH_MAX];
    int64_t cpus = INT_MAX;

    snprintf(folder, sizeof folder, "%s%s%.*s", root, controller, length, group);
    for (;;) {
        cpus = min64(cpus, quota_of_group(folder, unified));
        char *slash = strrchr(folder, '/');
        if (!slash || (size_t)(slash - folder) < root_length)
            return cpus;
        *slash = '\0';
    }
}

int machine_cgroup_cpus(const char *root, const char *membership)
{
    int64_t cpus = INT_MAX;

    /* Each line is id:controllers:path, with no controllers under cgroup v2. */
    for (const char *line = membership; *line; line += strspn(line, "\n")) {
        const char *end = line + strcspn(line, "\n");
        const char *first = memchr(line, ':', (size_t)(end - line));
        const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;

        if (second) {
            char controllers[128];

            snprintf(controllers, sizeof controllers, ",%.*s,", (int)(second - first - 1),
                     first + 1);
            bool unified = second == first + 1;
            if (unified || strstr(controllers, ",cpu,"))
                cpus =
                    min64(cpus, quota_up_from(root, second + 1, (int)(end - second - 1), unified));
        }
        line = end;
    }
    return cpus == INT_MAX ? 0 : (int)cpus;
}

int machine_usable_cpus(void)
{
    cpu_set_t mask;
    char membership[4096];
    int64_t cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                                 : sysconf(_SC_NPROCESSORS_ONLN);

    read_start("/proc/self", "cgroup", membership, sizeof membership);
    int quota = machine_cgroup_cpus("/sys/fs/cgroup", membership);
    return (int)max64(quota ? min64(cpus, quota) : cpus, 1);
}

void machine_cpu_name(char *out, size_t capacity)
{
    static const char label[] = "model name\t: ";
    char text[1024];

    read_start("/proc", "cpuinfo", text, sizeof text);
    const char *line = strstr(text, label);
    const char *name = line ? line + strlen(label) : "CPU";
    snprintf(out, capacity, "%.*s", (int)strcspn(name, "\n"), name);
}
