/* State: values that stay inside a predictor from run to run, such as a decoder's caches or a
 * streaming model's memory.
 *
 * A run that fails or is cancelled leaves the state as it was. A clone has none. From its first run
 * until it is reset, a predictor with state stays on that version of the model, through reloads.
 * Each call here gives FRL_BUSY while the predictor is running. */
#ifndef FERRULE_STATE_H
#define FERRULE_STATE_H

#include <ferrule/predictor.h>

/* From now on each run's `output` is the next run's `input`; both are positions in the model's
 * order. The predictor's runs then leave the two out of their arrays, and take the others in that
 * order. `output_indices` still count all of the model's outputs.
 *
 * The first run gets a copy of `initial`, which must be a dense tensor. If that has an axis of
 * length 0, the state is a cache that grows along that axis: runs add to it where it lies, and it
 * can be cut back. */
FRL_API frl_status frl_predictor_tie(frl_predictor predictor, size_t output, size_t input,
                                     frl_tensor initial);

/* Gives every state its initial value, frees the caches, and moves to the model's current version.
 */
FRL_API frl_status frl_predictor_reset(frl_predictor predictor);

/* The length of the shortest cache; 0 if there is none. */
FRL_API frl_status frl_predictor_get_length(frl_predictor predictor, int64_t *out);

/* Cuts every cache back to its first `length` entries, as if the later tokens had never been run.
 * FRL_INVALID_ARGUMENT if a cache is shorter, or if some state is not a cache. */
FRL_API frl_status frl_predictor_truncate(frl_predictor predictor, int64_t length);

/* A new host tensor with a copy of a tied input's value. */
FRL_API frl_status frl_predictor_get_state(frl_predictor predictor, size_t input, frl_tensor *out);

/* Replaces that value with a copy of `value`: to restore a conversation, or to branch one in
 * another predictor. It must have the initial value's type and rank; a cache, all of its other
 * sizes too. */
FRL_API frl_status frl_predictor_set_state(frl_predictor predictor, size_t input, frl_tensor value);

#endif
