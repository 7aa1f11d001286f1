/* A model's inputs and outputs, as clients see them. */
#ifndef FRL_SERVE_PROTOCOL_SIGNATURE_H
#define FRL_SERVE_PROTOCOL_SIGNATURE_H

#include "extension/text_file.h"
#include "serve/protocol/array.h"
#include "serve/protocol/json.h"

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

#endif
