/* Paddle's element types. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_TYPES_H
#define FRL_FORMATS_PADDLE_TRANSLATION_TYPES_H

#include "formats/paddle/translation/op.h"
#include "formats/wire.h"

/* FRL_UNDEFINED for what Ferrule lacks. A name is as "float32" or "0.t_f32". */
frl_dtype paddle_dtype_of_name(const char *name);

/* The attribute may be either; NULL gives FRL_UNDEFINED. */
frl_dtype paddle_dtype_of(const struct paddle_attribute *attribute);

/* A TensorDesc message. */
frl_status paddle_read_type(struct wire message, struct paddle_type *out);

#endif
