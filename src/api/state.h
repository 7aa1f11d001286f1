/* A predictor's state. Only whoever occupies the predictor uses it. It changes under the lock of
 * its address, so that a forked child finds it as it was before a run or after, and never between.
 */
#ifndef FRL_API_STATE_H
#define FRL_API_STATE_H

#include "api/model.h"
#include "run/run.h"

struct tie {
    size_t input, output;
    struct tensor *initial, *value;
    int axis; /* along which a cache grows; else -1 */
};

struct state {
    struct program *program; /* that its values come from; NULL before the first run */
    size_t tie_count;
    struct tie *ties;
    /* The inputs and outputs that are not tied, in the model's order. */
    size_t *open_inputs, *open_outputs;
};

void state_free(struct state *state);

/* Puts each value among all of the model's inputs, as a reference, and asks for its output. */
frl_status state_offer(const struct state *state, const struct device *device,
                       struct tensor **inputs, struct delivery *deliveries);

/* Makes the tied ones among all of a run's `results` fit to be kept. It changes nothing yet. */
frl_status state_check_results(const struct state *state, const struct program *program,
                               struct tensor **results);

/* Exchanges the values for those results. It cannot fail. */
void state_advance(struct state *state, struct program *program, struct tensor **results);

#endif
