/* A libFuzzer target: any bytes as a model in the .ort format, spelled again in ONNX and read. */
#include <stdlib.h>

#include "compat/onnxruntime/session/session.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const frl_model_options options = {sizeof options, .describe_only = true};
    frl_model_parts parts = {sizeof parts, .graph = data, .graph_size = size};
    FRL_BUFFER(char) *spelled = NULL;
    frl_model model = {0};
    frl_status status = ort_translate_if_flat(&parts, &spelled);

    if (status == FRL_OK && spelled)
        status = frl_model_load_parts((frl_device){0}, &parts, &options, &model);
    if (status == FRL_INTERNAL)
        abort();
    frl_model_release(model);
    return 0;
}
