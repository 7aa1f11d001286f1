/* The Open Inference Protocol's requests and replies, with its binary and classification
 * extensions. Nothing here knows HTTP. */
#ifndef FRL_SERVE_PROTOCOL_H
#define FRL_SERVE_PROTOCOL_H

#include "serve/buffer.h"
#include "serve/json.h"

enum {
    MOST_AXES = 12,
    /* Reading cannot be interrupted, and this much takes a few tenths of a second. */
    MOST_JSON_BYTES = 16 << 20
};

/* ---- signature.c ---- */

struct ports {
    const frl_value_info *items;
    size_t count;
    struct map by_name;
};

struct signature {
    struct ports inputs, outputs;
};

/* It borrows `items`. */
frl_status ports_index(const frl_value_info *items, size_t count, struct region *region,
                       struct ports *out);
const frl_value_info *ports_find(const struct ports *ports, const char *name, size_t length);

/* "FP32" and the like; NULL if the protocol has no such type. */
const char *datatype_name(frl_dtype dtype);
const char *port_datatype(const frl_value_info *port);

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

/* The first `json_bytes` of the body are JSON, and binary tensors follow. With no JSON, the body is
 * the model's one input. The inputs borrow from the body. */
frl_status inference_read(const struct signature *signature, const char *body, size_t size,
                          size_t json_bytes, struct inference *out);
void inference_free(struct inference *inference);

/* ---- array.c ---- */

/* A row-major host tensor, or some rows of one. */
struct array {
    frl_dtype dtype;
    size_t rank;
    int64_t shape[MOST_AXES];
    size_t count;
    const void *data;
};

/* An absent tensor has no type. */
frl_status array_of_tensor(frl_tensor tensor, struct array *out);

struct number {
    enum {
        NUMBER_REAL,
        NUMBER_SIGNED,
        NUMBER_UNSIGNED
    } kind;
    union {
        double real;
        int64_t integer;
        uint64_t natural;
    };
};

/* An element of any type but strings. */
struct number array_number(const struct array *array, int64_t index);

/* ---- elements.c ---- */

/* Each checks the data against `array`'s type and shape. `text` runs from the data to the end of a
 * JSON object that json_read has taken. */
frl_status tensor_from_json(const struct array *array, frl_string text, struct region *region,
                            frl_tensor *out);
frl_status tensor_from_bytes(const struct array *array, const char *bytes, size_t size,
                             struct region *region, frl_tensor *out);

/* ---- classes.c ---- */

/* Replaces an output by the best `classes` of each of its batch's rows. */
frl_status classify(struct array *output, int64_t classes, const struct inference *inference,
                    struct region *region);

/* ---- response.c ---- */

struct response {
    const char *model, *version;
    const struct signature *signature;
    const struct inference *inference;
    struct array *outputs; /* one for each that is wanted; writing uses them up */
};

/* `*json_bytes` stays 0 unless binary tensors follow the JSON. */
frl_status response_write(const struct response *response, struct buffer *out, size_t *json_bytes);

#endif
