/* Reading /proc. */
#include "support/process.h"

#include <dirent.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* NULL in a build without sanitizers. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

int library_threads(void)
{
    glob_t names = {0};
    int count = 0;

    glob("/proc/self/task/*/comm", 0, NULL, &names);
    for (size_t i = 0; i < names.gl_pathc; i++) {
        FILE *file = fopen(names.gl_pathv[i], "r");
        char name[32];

        count += file && fgets(name, sizeof name, file) && strstr(name, "ferrule-") == name;
        if (file)
            fclose(file);
    }
    globfree(&names);
    return count;
}

int folder_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = -2; /* for . and .. */

    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

int64_t status_bytes(const char *name)
{
    FILE *file = fopen("/proc/self/status", "r");
    char line[256];
    int64_t bytes = -1;

    while (file && fgets(line, sizeof line, file)) {
        if (strstr(line, name) == line)
            bytes = strtoll(line + strlen(name) + 1, NULL, 10) * 1024;
    }
    if (file)
        fclose(file);
    return bytes;
}

int64_t memory_in_use(void)
{
    return __sanitizer_get_current_allocated_bytes
               ? (int64_t)__sanitizer_get_current_allocated_bytes()
               : status_bytes("VmRSS");
}

static double read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double clock_seconds(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double cpu_seconds(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}
