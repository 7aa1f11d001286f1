/* The Open Inference Protocol's requests and replies, in JSON and in protobuf, with the binary,
 * classification and sequence extensions. Nothing here knows a connection. */
#ifndef FRL_SERVE_PROTOCOL_H
#define FRL_SERVE_PROTOCOL_H

#include "extension/extension.h"
#include "extension/text_file.h"
#include "serve/protocol/json.h"

enum {
    MOST_AXES = 12,
    /* Reading cannot be interrupted, and this much takes a few tenths of a second. */
    MOST_JSON_BYTES = 16 << 20,
    LONGEST_SEQUENCE_ID = 128
};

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

/* It borrows the data, which need not be aligned. */
frl_status array_to_tensor(const struct array *array, frl_tensor *out);

/* Appends an axis to an array whose `count` began as 1. */
frl_status array_add_axis(struct array *array, int64_t size);

/* In the binary form, where each string has its length in four bytes before it. */
size_t array_binary_size(const struct array *array);
void array_write_binary(const struct array *array, struct buffer *out);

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

/* ---- signature.c ---- */

/* An input or an output, as clients see it. */
struct port {
    frl_value_info info;
    size_t index; /* in the array of a run */
    /* Its entry in the model's settings, or NULL. The shape of one that is listed binds requests.
     */
    const json_t *listing;
    const frl_value_info *reshape; /* the shape that the model sees instead, or NULL */
    struct lines labels;
    /* The axis along which an input may be padded in a batch, or an output is cut back; or 0. */
    size_t length_axis;
    const void *filler; /* an element */
};

struct ports {
    struct port *items;
    size_t count;
    struct map by_name;
};

struct signature {
    struct ports inputs, outputs;
    int64_t most_rows; /* along the first axis; 0 unless the settings say that it is a batch */
};

/* Once `items` and `count` are set. */
frl_status ports_index(struct ports *ports, struct region *region);
struct port *ports_find(const struct ports *ports, const char *name, size_t length);

/* The error lists the names that there are. `kind` is "input" or "output". */
frl_status ports_require(const struct ports *ports, frl_string name, const char *kind,
                         struct port **out);

/* "FP32" and the like; NULL if the protocol has no such type. */
const char *datatype_name(frl_dtype dtype);
const char *port_datatype(const frl_value_info *port);

frl_status shape_check_fits(const frl_value_info *wanted, const struct array *array);

/* Gives an array that fits `from` the shape `to`. The sizes that vary carry over, in order. */
frl_status shape_translate(const frl_value_info *from, const frl_value_info *to,
                           struct array *array);

/* ---- inference.c ---- */

struct wanted_output {
    size_t index;
    int64_t classes; /* 0: the tensor itself */
    bool is_binary;
};

/* A request's place in a sequence. */
struct sequence_mark {
    char id[LONGEST_SEQUENCE_ID + 1]; /* empty if it has none; a number is in decimal */
    bool starts, ends;
};

/* All zeros is empty. */
struct inference {
    struct region region;
    frl_string id;
    double timeout; /* in seconds; 0 if it names none */
    struct sequence_mark mark;
    frl_tensor *inputs; /* in the signature's order */
    size_t input_count;
    struct wanted_output *outputs;
    size_t output_count;
    bool *is_wanted; /* for each of the signature's outputs */
};

/* The steps of reading a request in any form, in their order. */
frl_status inference_set_sequence(struct inference *inference, frl_string id);
frl_status inference_begin_inputs(struct inference *inference, const struct signature *signature);
frl_status inference_check_input(const struct port *port, frl_string datatype, frl_tensor so_far);
frl_status inference_end_inputs(struct inference *inference, const struct signature *signature);
/* With none `listed`, all are wanted. Else inference_want_output names each. */
frl_status inference_begin_outputs(struct inference *inference, const struct signature *signature,
                                   size_t listed, bool is_binary);
frl_status inference_want_output(struct inference *inference, const struct signature *signature,
                                 size_t place, frl_string name);

void inference_free(struct inference *inference);

/* ---- elements.c ---- */

/* Each checks the data against `array`'s type and shape. `text` runs from the data to the end of a
 * JSON object that json_read has taken. */
frl_status tensor_from_json(const struct array *array, frl_string text, struct region *region,
                            frl_tensor *out);
frl_status tensor_from_bytes(const struct array *array, const char *bytes, size_t size,
                             struct region *region, frl_tensor *out);

/* ---- The forms on the wire ---- */

struct body {
    const char *data;
    size_t size;
    /* Of JSON, which binary tensors follow; with none, the body is the model's one input. Of a
     * protobuf message, all but its raw tensors. */
    size_t parsed_bytes;
};

struct response {
    const char *model, *version;
    const struct signature *signature;
    const struct inference *inference;
    struct array *outputs; /* one for each that is wanted */
};

struct codec {
    /* The inputs borrow from the body. With no signature it reads the id and the parameters alone.
     */
    frl_status (*read)(const struct signature *signature, struct body body, struct inference *out);
    /* `*json_bytes` stays 0 unless binary tensors follow JSON. */
    frl_status (*write)(const struct response *response, struct buffer *out, size_t *json_bytes);
};

/* request.c and response.c */
frl_status request_read(const struct signature *signature, struct body body, struct inference *out);
frl_status response_write(const struct response *response, struct buffer *out, size_t *json_bytes);

/* message.c: ModelInferRequest, ModelInferResponse and ModelStreamInferResponse. */
frl_status message_read(const struct signature *signature, struct body body, struct inference *out);
frl_status message_write(const struct response *response, struct buffer *out, size_t *json_bytes);
frl_status message_write_streamed(const struct response *response, struct buffer *out,
                                  size_t *json_bytes);
void message_write_streamed_error(const char *error, frl_string id, struct buffer *out);

/* ---- classes.c ---- */

/* Replaces each output of which classes are wanted by the best of each of its batch's rows. */
frl_status response_classify(const struct response *response, struct region *region);

#endif
