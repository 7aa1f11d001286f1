/* A progress bar on stderr: redrawn on a terminal, and a line now and then anywhere else. */
#include <unistd.h>

#include "cli/print.h"
#include "cli/progress.h"

enum {
    BAR_WIDTH = 30
};

double seconds_now(void)
{
    return (double)clock_now() * 1e-9;
}

struct progress progress_start(const char *unit, int64_t total)
{
    const double now = seconds_now();

    return (struct progress){.unit = unit,
                             .total = total,
                             .started = now,
                             .drawn = now,
                             .is_terminal = isatty(STDERR_FILENO)};
}

static void draw(struct progress *progress, int64_t done, double now)
{
    const double rate = (double)done / (now - progress->started);
    const int64_t total = progress->total > done ? progress->total : done;
    const int filled = total > 0 ? (int)(BAR_WIDTH * done / total) : 0;

    fputs(progress->is_terminal ? "\r" : "", stderr);
    if (progress->total > 0)
        fprintf(stderr, "[%.*s%*s] %" PRId64 " of %" PRId64 " %s, %.1f a second, %.0f s left",
                filled, "##############################", BAR_WIDTH - filled, "", done, total,
                progress->unit, rate, done ? (double)(total - done) / rate : 0);
    else
        fprintf(stderr, "%" PRId64 " %s, %.1f a second", done, progress->unit, rate);
    fputs(progress->is_terminal ? "\033[K" : "\n", stderr);
    fflush(stderr);
    progress->drawn = now;
    progress->is_showing = progress->is_terminal;
}

void progress_show(struct progress *progress, int64_t done)
{
    const double now = seconds_now(), period = progress->is_terminal ? 0.1 : 10;

    if (progress->unit &&
        (now - progress->drawn >= period || (progress->is_terminal && done == progress->total)))
        draw(progress, done, now);
}

void progress_end(struct progress *progress)
{
    if (progress->is_showing)
        fputc('\n', stderr);
    progress->is_showing = false;
}
