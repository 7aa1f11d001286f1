/* bench_read_rate BYTES THREADS: how fast so many threads read so many bytes again and again, in
 * GB/s. A token reads its weights in the same way, so this is the roof of decoding. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "support/process.h"

enum {
    LINE = 64,
    AHEAD = 1024,
    HUGE_PAGE = 2 << 20,
    MOST_THREADS = 64,
    PASSES = 4,
    TRIES = 9
};

/* CPUs differ in how many places they read best at once, so the tries take turns with these. */
static const size_t stream_counts[] = {1, 4, 8};

struct share {
    const char *data;
    size_t streams, stream_bytes;
};

static void *read_share(void *argument)
{
    const struct share *share = argument;

    for (int pass = 0; pass < PASSES; pass++) {
        for (size_t at = 0; at < share->stream_bytes; at += LINE) {
            for (size_t stream = 0; stream < share->streams; stream++) {
                const char *place = share->data + stream * share->stream_bytes + at;

                __builtin_prefetch(place + AHEAD);
                (void)*(const volatile char *)place;
            }
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const size_t bytes = argc == 3 ? strtoull(argv[1], NULL, 10) : 0,
                 threads = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    void *data = NULL;
    struct share shares[MOST_THREADS];
    pthread_t others[MOST_THREADS];
    double best = 0;

    if (threads < 1 || threads > MOST_THREADS ||
        posix_memalign(&data, HUGE_PAGE, bytes + AHEAD) != 0) {
        fprintf(stderr, "usage: bench_read_rate BYTES THREADS\n");
        return 2;
    }
    madvise(data, bytes, MADV_HUGEPAGE);
    memset(data, 1, bytes);
    for (int try = 0; try < TRIES; try++) {
        const size_t streams = stream_counts[try % 3];
        const double start = clock_seconds();

        for (size_t i = 0; i < threads; i++) {
            shares[i] = (struct share){(char *)data + bytes / threads * i, streams,
                                       bytes / threads / streams};
            if (pthread_create(&others[i], NULL, read_share, &shares[i]) != 0)
                abort();
        }
        for (size_t i = 0; i < threads; i++)
            pthread_join(others[i], NULL);
        const double rate = (double)bytes * PASSES / (clock_seconds() - start);

        best = rate > best ? rate : best;
    }
    printf("%.1f\n", best * 1e-9);
    free(data);
    return 0;
}
