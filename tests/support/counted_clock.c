/* Preloaded, it makes a thread's monotonic clock go on by a microsecond each time that it is read,
 * so that what a program takes to be quick or slow does not depend on the machine. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *out)
{
    /* So late that no sleep until such a moment ends. */
    static _Thread_local long microseconds = 1000000000000000;

    if (clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, out);
    microseconds++;
    *out = (struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000};
    return 0;
}
