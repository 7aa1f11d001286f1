/* An inference request, in whichever form it came. */
#ifndef FRL_SERVE_PROTOCOL_INFERENCE_H
#define FRL_SERVE_PROTOCOL_INFERENCE_H

#include "serve/protocol/signature.h"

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

#endif
