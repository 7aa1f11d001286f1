/* What a version's runs are seen to cost, and what follows: whether it runs on a front's thread,
 * whether its requests are joined, and whether a batch waits for more. Threads update the figures
 * with no lock, since a lost sample does no harm. */
#include <math.h>

#include "serve/models/pace.h"

enum {
    /* Up to this, waking other threads costs about as much as the run. */
    QUICK_NANOSECONDS = 100000,
    /* A version is quick from half of this on. A slow run takes off a quarter, so that one that
     * was merely interrupted changes nothing. */
    MOST_QUICKNESS = 16,
    /* One chance in so many goes the way that seems slower, to keep its figure fresh. */
    CHANCES_FOR_A_PROBE = 32,
    LONGEST_WAIT_NANOSECONDS = 1000000
};

bool pace_is_quick(const struct pace *pace)
{
    return pace->quickness >= MOST_QUICKNESS / 2;
}

void pace_note_request(struct pace *pace, int64_t nanoseconds)
{
    const int before = pace->quickness;
    const int after = (int)clamp64(
        before + (nanoseconds <= QUICK_NANOSECONDS ? 1 : -MOST_QUICKNESS / 4), 0, MOST_QUICKNESS);

    if (after != before)
        pace->quickness = after;
}

/* Planning and interruptions only ever add time, so a low sample counts for more than a high one.
 */
void pace_note_run(struct pace *pace, bool is_joined, int64_t elements, int64_t core_nanoseconds)
{
    _Atomic float *figure = is_joined ? &pace->joined : &pace->alone;
    const float old = *figure, sample = (float)core_nanoseconds / (float)max64(elements, 1);

    *figure = old == 0       ? sample
              : sample < old ? (old + sample) / 2
                             : old + (fminf(sample, 2 * old) - old) / 8;
}

bool pace_joins(struct pace *pace)
{
    const bool pays = pace->alone == 0 || pace->joined <= pace->alone;

    return pays != (++pace->chances % CHANCES_FOR_A_PROBE == 0);
}

/* A quarter of what one more request would save, if joining saves a fifth at least. */
int64_t pace_wait(const struct pace *pace, int64_t elements)
{
    const float alone = pace->alone, joined = pace->joined;

    return joined == 0 || joined > 0.8F * alone
               ? 0
               : (int64_t)fminf((alone - joined) * (float)elements / 4, LONGEST_WAIT_NANOSECONDS);
}
