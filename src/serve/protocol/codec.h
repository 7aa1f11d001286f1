/* The Open Inference Protocol's requests and replies, in JSON and in protobuf, with the binary,
 * classification and sequence extensions. Nothing here knows a connection. */
#ifndef FRL_SERVE_PROTOCOL_CODEC_H
#define FRL_SERVE_PROTOCOL_CODEC_H

#include "serve/protocol/inference.h"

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
