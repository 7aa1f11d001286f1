/* From a model file of any supported format to a module. */
#ifndef FRL_FORMATS_FORMATS_H
#define FRL_FORMATS_FORMATS_H

#include "base/containers/map.h"
#include "ops/custom.h"

/* The caller's tensors, for weights of the file. */
struct replacements {
    struct replacement {
        const char *name;
        struct tensor *tensor;
    } * items;
    size_t count;
    struct map by_name;
};

struct model_file {
    struct source *source;
    /* Paddle's file of all weights. NULL looks for it beside the graph. */
    struct source *weights;
    /* Where other files of data are looked for; NULL refuses them. */
    const char *folder;
    /* The defaults that are to be inputs. */
    const char *const *overridable;
    size_t overridable_count;
    const struct replacements *replacements;  /* may be NULL */
    bool *is_replaced;                        /* the reader sets one for each that it has used */
    const struct custom_operators *operators; /* may be NULL */
};

/* Opens the graph's file, given that, a Paddle model's prefix or weights, or a folder with one
 * model in it. */
frl_status format_open(const char *path, struct source **out);

/* The nodes are sorted but not bound, and large constants are still in their files. */
frl_status format_read(const struct model_file *file, struct module **out);

/* The readers, each in its folder. Paddle 1.x and 2.x write protobuf, and 3.x writes JSON. */
frl_status onnx_read(const struct model_file *file, struct module *module);
frl_status paddle_read_protobuf(const struct model_file *file, struct module *module);
frl_status paddle_read_json(const struct model_file *file, struct module *module);

/* For the readers: opens a file that the model names, which must lie in its folder. */
frl_status format_open_data(const struct model_file *file, const char *location,
                            struct source **out);

/* For a file that did not parse: fails with what it is instead, if that can be told. */
frl_status format_diagnose(const struct source *source);

#endif
