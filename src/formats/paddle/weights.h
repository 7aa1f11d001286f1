/* Finding a program's weights in the files beside it. */
#ifndef FRL_FORMATS_PADDLE_WEIGHTS_H
#define FRL_FORMATS_PADDLE_WEIGHTS_H

#include "formats/paddle/program.h"

frl_status paddle_bind_weights(struct paddle_reader *reader);

#endif
