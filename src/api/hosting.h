/* What the server and the video library need beside the public calls, to bound or share memory. */
#ifndef FRL_API_HOSTING_H
#define FRL_API_HOSTING_H

#include <ferrule/predictor.h>

/* A device with the threads and the GPU of another, which is not itself a part. What it holds on
 * the host counts against both limits. */
frl_status device_open_part(frl_device handle, uint64_t memory_limit, frl_device *out);

/* What an idle predictor holds: its state, with the room of its caches, and its arenas, which it
 * first frees if it `trims`. */
frl_status predictor_count_bytes(frl_predictor predictor, bool trims, uint64_t *out);

/* Another handle of a dense tensor's memory, which outlives the first. */
frl_status tensor_share(frl_tensor tensor, frl_tensor *out);

#endif
