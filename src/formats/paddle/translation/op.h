/* A Paddle operator as both readers give it, with the slot names of the older form. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_OP_H
#define FRL_FORMATS_PADDLE_TRANSLATION_OP_H

#include "ops/op.h"

/* As the file declares it. Its type and rank can be relied on, and its sizes cannot. */
struct paddle_type {
    frl_dtype dtype; /* FRL_UNDEFINED if it is no tensor that Ferrule has */
    struct shape shape;
    bool is_array; /* of such tensors */
};

/* It may be assigned many times. A slot has a copy, from when its operator was read. */
struct paddle_variable {
    const char *name;
    struct paddle_type type;
    struct value *value;
    int levels; /* of offsets, that the file declares; at least 1 if it relies on them */
    /* These serve only while the file is read. */
    struct paddle_scope *scope;      /* whose graph has the value */
    struct paddle_variable *offsets; /* of its sequences; NULL if it can have none */
};

typedef LIST(struct paddle_variable *) paddle_variables;

struct paddle_slot {
    const char *name;
    const struct paddle_variable *items;
    size_t count;
};

/* Numbers of any kind, each both ways; or text. */
struct paddle_attribute {
    const char *name;
    const char *text;
    LIST(int64_t) ints;
    LIST(double) reals;
};

/* In the module's region. */
struct paddle_op {
    struct op op;                          /* first, so that its node leads here */
    const struct translation *translation; /* NULL if it is not supported */
    const char *type;
    bool is_json;
    LIST(struct paddle_slot) slots;
    LIST(struct paddle_attribute) attributes;
    struct paddle_type result; /* the first */
};

#define PADDLE_CHECK(condition, ...) FRL_CHECK(condition, FRL_BAD_MODEL, __VA_ARGS__)

frl_status paddle_add_int(struct region *region, struct paddle_attribute *attribute,
                          int64_t number);
frl_status paddle_add_real(struct region *region, struct paddle_attribute *attribute,
                           double number);

/* NULL if it has none. */
const struct paddle_attribute *paddle_find_attribute(const struct paddle_op *op, const char *name);

#endif
