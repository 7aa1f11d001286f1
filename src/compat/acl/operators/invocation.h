/* One call of a single operator, whichever interface it came by. An operator is a row of a table.
 * For each set of types, shapes and settings it is written as a formula and compiled, once. */
#ifndef FRL_COMPAT_ACL_OPERATORS_INVOCATION_H
#define FRL_COMPAT_ACL_OPERATORS_INVOCATION_H

#include "compat/acl/operators/settings.h"
#include "compat/acl/runtime/memory.h"
#include "compat/acl/runtime/stream.h"

enum {
    MOST_RESULTS = 5,
    MOST_OPERANDS = 4096
};

/* For an output that is to have its result's own type. */
#define ANY_DTYPE FRL_STRING

struct writer;

/* By default inputs are brought to one type by PyTorch's rules. */
enum operator_flags {
    WANTS_FLOAT = 1 << 0,
    IN_OUTPUT_TYPE = 1 << 1,
    IN_NAMED_TYPE = 1 << 2, /* the setting "dtype" or "dst_type", if it is there */
    ALL_AXES_IF_NONE = 1 << 3,
    WIDE_IN_TRAINING = 1 << 4 /* a batch's variance may be beyond half precision */
};

struct single_operator {
    const char *name;
    /* Their names, with marks in front: ? may be left out, ! keeps its type, * is any number of
     * them, and = is read at the call, as the setting of that name. */
    const char *inputs;
    /* A formula's lines that define y, y1, y2... They may hold {setting} and {setting=default}. A
     * line that begins ?name is for when that is given and not 0, and the line #name refuses it. */
    const char *lines;
    /* Optional: it writes the formula instead, and `lines` is a detail for it. */
    aclError (*write)(struct writer *writer);
    unsigned flags;
    int more_outputs; /* beyond the first */
    int rank;         /* if not 0, that of the first two inputs */
};

/* Its bytes are its identity: it has no padding, and unused sizes are 0. */
struct operand_type {
    frl_dtype dtype; /* FRL_UNDEFINED if it is left out */
    aclFormat format;
    int32_t is_scalar; /* a bare number, which has little say in promotion */
    int32_t rank;
    int64_t dims[MAX_RANK];
};

struct call_operand {
    struct operand_type type;
    int64_t strides[MAX_RANK];
    struct range range; /* from the first element */
    bool is_constant;   /* the range holds its value, so it takes no buffer */
    bool is_on_host;
    uint64_t source; /* the aclTensor that it came from, if any */
};

struct compiled_operator {
    struct object object;
    frl_model model;
    struct view results[MOST_RESULTS]; /* by output */
    uint64_t hash;
    size_t key_length;
    int64_t key[];
};

struct invocation {
    struct acl_job job;
    const struct single_operator *op;
    struct compiled_operator *compiled;
    size_t input_count, output_count;
    struct call_operand operands[]; /* the inputs, and then the outputs */
};

static inline struct call_operand *outputs_of(const struct invocation *call)
{
    return (struct call_operand *)call->operands + call->input_count;
}

static inline struct view view_of_type(const struct operand_type *type)
{
    struct view view = {type->dtype, {type->rank}};

    __builtin_memcpy(view.shape.dims, type->dims, sizeof type->dims);
    return view;
}

/* An input's entry in an operator's row. */
struct input_slot {
    char name[SETTING_NAME_CAPACITY];
    bool is_optional, keeps_type, repeats, is_setting;
};

/* ---- invocation.c ---- */

/* Moves on to the row's next input, unless this one repeats. False past the last. */
bool slot_next(const char **inputs, struct input_slot *out);

/* With every operand left out. */
aclError invocation_create(const struct single_operator *op, size_t input_count,
                           size_t output_count, struct invocation **out);
aclError invocation_copy(const struct invocation *source, struct invocation **out);

/* Makes it row-major. `code` is for a type or a shape that Ferrule cannot hold. */
aclError operand_describe(struct call_operand *operand, aclDataType type, const int64_t *dims,
                          size_t rank, aclFormat format, aclError code);

/* Checks a matched call's outputs against its results. Shapes may differ by axes of size 1. */
aclError invocation_check_outputs(const struct invocation *call);
bool result_fits(const struct view *result, const struct operand_type *output);

/* ---- cache.c ---- */

/* Sets `compiled`. An output whose type is FRL_UNDEFINED is not computed. */
aclError invocation_match(struct invocation *call, const struct settings *settings,
                          struct acl_device *device);

/* ---- writer.c ---- */

/* Fills in the model and the results. */
aclError invocation_compile(const struct invocation *call, const struct settings *settings,
                            frl_device device, struct compiled_operator *out);

/* ---- aclop_table.c ---- */

aclError aclop_find(const char *type, const struct single_operator **out);

/* ---- aclop.c ---- */

/* For a call that has been described and not matched. The first queues it, and needs its memory
 * bound; the second makes a handle. */
aclError aclop_launch(struct invocation *call, const struct settings *settings, aclrtStream stream);
aclError aclop_keep(struct invocation *call, const struct settings *settings, aclopHandle **out);

#endif
