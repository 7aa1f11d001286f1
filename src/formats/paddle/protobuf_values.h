/* The values of attributes in the older form. */
#ifndef FRL_FORMATS_PADDLE_PROTOBUF_VALUES_H
#define FRL_FORMATS_PADDLE_PROTOBUF_VALUES_H

#include "formats/paddle/translation/op.h"
#include "formats/wire.h"

/* Adds what a field of an attribute's message holds. */
frl_status paddle_read_value(struct region *region, const struct wire_field *field,
                             struct paddle_attribute *out);

#endif
