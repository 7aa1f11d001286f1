/* Paddle's inference models: the protobuf programs of 1.x and 2.x, and the JSON of 3.x. */
#ifndef FRL_FORMATS_PADDLE_PADDLE_H
#define FRL_FORMATS_PADDLE_PADDLE_H

#include "formats/formats.h"

frl_status paddle_read_protobuf(const struct model_file *file, struct module *module);
frl_status paddle_read_json(const struct model_file *file, struct module *module);

#endif
