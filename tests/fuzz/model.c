/* A libFuzzer target: any bytes as a model, through load, plan and run, under a memory limit.
 * What follows a marker is a Paddle model's weights. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/handle.h"
#include "ferrule/ferrule.h"
#include "tensor/shape.h"

enum {
    MOST_VALUES = 16,
    MEMORY_CAP = 4 << 20
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool works(frl_status status)
{
    if (status == FRL_INTERNAL) {
        fprintf(stderr, "%s\n", frl_last_error());
        abort();
    }
    return status == FRL_OK;
}

/* Small numbers of both signs, so that some serve as sizes and axes, and others are out of range.
 */
static frl_tensor invent(frl_device device, const frl_value_info *value, uint64_t *state)
{
    static const int64_t numbers[] = {0, 1, 1, 1, 2, 2, 3, 4, -1, -2, 7, INT32_MAX, INT64_MIN};
    frl_dtype dtype = value->dtype ? value->dtype : FRL_FLOAT32;
    int64_t shape[MAX_RANK];
    size_t rank = value->rank < 0 ? 2 : (size_t)value->rank;
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    frl_tensor tensor = {0}, container = {0};

    for (size_t axis = 0; axis < rank; axis++)
        shape[axis] = value->rank >= 0 && value->shape[axis] >= 0 ? value->shape[axis]
                                                                  : (int64_t)(*state >> 40) % 4;
    if (!works(frl_tensor_create(device, dtype, shape, rank, &tensor)))
        return tensor;
    frl_tensor_get_info(tensor, &info);
    for (size_t i = 0, choices = COUNT_OF(numbers) - (*state >> 50) % 2 * 5;
         dtype_is_real(dtype) && i < info.count && i < 4096; i++) {
        *state = *state * 6364136223846793005U + 1442695040888963407U;
        element_set_int(dtype, info.data, (int64_t)i, numbers[(*state >> 33) % choices]);
    }
    if (value->kind == FRL_KIND_MAP) {
        static const frl_string words[] = {{"b", 1}, {"", 0}, {"a", 1}};
        const frl_map map = {info.count < COUNT_OF(words) ? info.count : COUNT_OF(words),
                             value->key_dtype == FRL_STRING ? (const void *)words : numbers + 7,
                             info.data};

        works(frl_tensor_create_map(value->key_dtype, dtype, &map, &container));
        frl_tensor_release(tensor);
        return container;
    }
    if (value->kind != FRL_KIND_SEQUENCE)
        return tensor;
    works(frl_tensor_create_sequence(dtype, (frl_tensor[]){tensor, tensor}, 2, &container));
    frl_tensor_release(tensor);
    return container;
}

static void ignore(void *context, const frl_checked_value *value)
{
}

static void run(frl_device device, frl_model model, bool is_checked, uint64_t seed)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    frl_run_options options = {sizeof options, .timeout_seconds = 0.05,
                               .check = is_checked ? ignore : NULL};
    frl_tensor tensors[2 * MOST_VALUES] = {0};
    frl_predictor predictor = {0};

    frl_model_get_info(model, &info);
    if (info.input_count > MOST_VALUES || info.output_count > MOST_VALUES)
        return;
    for (size_t i = 0; i < info.input_count; i++) {
        frl_value_info value = FRL_SIZED(frl_value_info);

        frl_model_get_input(model, i, &value);
        tensors[i] = invent(device, &value, &seed);
    }
    if (works(frl_predictor_create(model, &predictor)))
        works(frl_predictor_run_with(predictor, tensors, info.input_count, tensors + MOST_VALUES,
                                     info.output_count, &options));
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        frl_tensor_release(tensors[i]);
    frl_predictor_release(predictor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static frl_device device;
    static const char marker[] = "<weights>";
    const uint8_t *end = memmem(data, size, marker, strlen(marker));
    const frl_model_parts parts = {
        sizeof parts, .graph = data, .graph_size = end ? (size_t)(end - data) : size,
        .weights = end ? end + strlen(marker) : NULL,
        .weights_size = end ? (size_t)(data + size - end) - strlen(marker) : 0};
    const frl_model_options options = {sizeof options, .infer_outputs = true,
                                       .checkable = size % 4 == 0, .validate = size % 4 == 1};
    frl_model model = {0};

    if (device.id == 0 &&
        frl_device_open("cpu", &(frl_device_options){sizeof(frl_device_options), 1, MEMORY_CAP},
                        &device))
        abort();
    int64_t blocks = memory_live_blocks();
    if (works(frl_model_load_parts(device, &parts, &options, &model))) {
        run(device, model, options.checkable, (size + 1) * 0x9E3779B97F4A7C15U);
        frl_model_release(model);
    }
    if (memory_live_blocks() != blocks)
        abort();
    return 0;
}
