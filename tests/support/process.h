/* What this process holds, as the operating system sees it. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stdint.h>

/* Those that the library has started, by their names. */
int library_threads(void);
int folder_entries(const char *path);

/* A line of /proc/self/status that counts kilobytes, such as "VmRSS", in bytes. */
int64_t status_bytes(const char *name);

/* Resident memory; or under a sanitizer, which holds on to freed memory, what is allocated. */
int64_t memory_in_use(void);

double clock_seconds(void);
double cpu_seconds(void);

#endif
