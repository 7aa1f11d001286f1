/* The ONNX reader. */
#ifndef FRL_FORMATS_ONNX_ONNX_H
#define FRL_FORMATS_ONNX_ONNX_H

#include "formats/formats.h"

frl_status onnx_read(const struct model_file *file, struct module *module);

#endif
