/* The Open Inference Protocol's requests and replies, with its binary and classification
 * extensions. Nothing here knows HTTP. */
#ifndef FRL_SERVE_PROTOCOL_H
#define FRL_SERVE_PROTOCOL_H

#include <jansson.h>

#include "serve/buffer.h"

enum {
    MOST_AXES = 12,
    MOST_NESTING = 32,
    /* Parsed, JSON takes up to 40 times its size. */
    MOST_JSON_BYTES = 16 << 20
};

#define SCOPED_JSON __attribute__((cleanup(json_decrefp))) json_t *

struct signature {
    const frl_value_info *inputs, *outputs;
    size_t input_count, output_count;
};

/* "FP32" and the like; NULL if the protocol has no such type. */
const char *datatype_name(frl_dtype dtype);

/* ---- request.c ---- */

struct wanted_output {
    size_t index;
    int64_t classes; /* 0: the tensor itself */
    bool is_binary;
};

/* All zeros is empty. */
struct inference {
    struct region region;
    frl_string id;
    double timeout;     /* in seconds; 0 if it names none */
    frl_tensor *inputs; /* in the model's order */
    size_t input_count;
    struct wanted_output *outputs;
    size_t output_count;
};

/* An object, within the limits above. */
frl_status json_read(const char *text, size_t size, json_t **out);

/* The first `json_bytes` of the body are JSON, and binary tensors follow, which the inputs borrow.
 */
frl_status inference_read(const struct signature *signature, const char *body, size_t size,
                          size_t json_bytes, struct inference *out);
void inference_free(struct inference *inference);

/* ---- elements.c ---- */

/* A row-major host tensor, or some rows of one. */
struct array {
    frl_dtype dtype;
    size_t rank;
    int64_t shape[MOST_AXES];
    size_t count;
    const void *data;
};

/* Each checks the data against `array`'s type and shape. */
frl_status tensor_from_json(const struct array *array, const json_t *data, struct region *region,
                            frl_tensor *out);
frl_status tensor_from_bytes(const struct array *array, const char *bytes, size_t size,
                             struct region *region, frl_tensor *out);

/* An absent tensor has no type. */
frl_status array_of_tensor(frl_tensor tensor, struct array *out);

/* ---- response.c ---- */

struct response {
    const char *model, *version;
    const struct signature *signature;
    const struct inference *inference;
    const struct array *outputs; /* one for each that is wanted */
};

/* `*json_bytes` stays 0 unless binary tensors follow the JSON. */
frl_status response_write(const struct response *response, struct buffer *out, size_t *json_bytes);

#endif
