/* Stack traces. They stay outside the allocator, so that debugging changes no count or limit. */
#include "base/origin.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if __has_include(<execinfo.h>)
#include <execinfo.h>
#else
#define backtrace(frames, capacity) 0
#define backtrace_symbols_fd(frames, count, descriptor) ((void)0)
#endif

enum {
    FRAME_CAPACITY = 10,
    OWN_FRAMES = 2
};

struct origin {
    int frame_count;
    void *frames[FRAME_CAPACITY];
};

bool origin_enabled(void)
{
    enum {
        UNREAD,
        OFF,
        ON
    };
    static _Atomic int setting = UNREAD;

    if (setting == UNREAD) {
        const char *debug = getenv("FERRULE_DEBUG");

        setting = debug && strstr(debug, "leaks") ? ON : OFF;
    }
    return setting == ON;
}

struct origin *origin_capture(void)
{
    struct origin *origin = origin_enabled() ? malloc(sizeof *origin) : NULL;

    if (origin)
        origin->frame_count = backtrace(origin->frames, FRAME_CAPACITY);
    return origin;
}

void origin_print(const struct origin *origin)
{
    for (int i = OWN_FRAMES; origin && i < origin->frame_count; i++) {
        fputs("    ", stderr);
        fflush(stderr);
        backtrace_symbols_fd(&origin->frames[i], 1, STDERR_FILENO);
    }
}

void origin_free(struct origin *origin)
{
    free(origin);
}
