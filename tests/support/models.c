/* Writing and running the tests' models. */
#include "support/models.h"

#include <stdlib.h>
#include <string.h>

static void add_diagonal(struct onnx *graph, const char *name, float value)
{
    float matrix[WIDTH][WIDTH] = {0};

    for (int i = 0; i < WIDTH; i++)
        matrix[i][i] = value;
    onnx_weight(graph, name, FRL_FLOAT32, "64,64", matrix);
}

static struct onnx finish_x_to_y(struct onnx *graph)
{
    onnx_input(graph, "x", FRL_FLOAT32, "rows,64");
    onnx_output(graph, "y", FRL_FLOAT32, "rows,64");
    return onnx_finish(graph);
}

struct onnx versioned_model(int version)
{
    struct onnx graph = {0};
    float bias[WIDTH];

    for (int i = 0; i < WIDTH; i++)
        bias[i] = (float)version;
    add_diagonal(&graph, "first", (float)version);
    add_diagonal(&graph, "second", (float)version + 1);
    onnx_weight(&graph, "bias", FRL_FLOAT32, "64", bias);
    onnx_node(&graph, "sum = Gemm x first bias");
    onnx_node(&graph, "hidden = Relu sum");
    onnx_node(&graph, "product = MatMul hidden second");
    onnx_node(&graph, "y = Abs product");
    return finish_x_to_y(&graph);
}

/* Multiplies what it carries by the outer graph's "matrix". */
static struct onnx loop_body(void)
{
    struct onnx body = {0};

    onnx_input(&body, "iteration", FRL_INT64, "");
    onnx_input(&body, "goes_on", FRL_BOOL, "");
    onnx_input(&body, "carried", FRL_FLOAT32, NULL);
    onnx_node(&body, "still_goes_on = Identity goes_on");
    onnx_node(&body, "next = MatMul carried matrix");
    onnx_output(&body, "still_goes_on", FRL_BOOL, "");
    onnx_output(&body, "next", FRL_FLOAT32, NULL);
    return body;
}

struct onnx endless_model(void)
{
    struct onnx graph = {0}, body = loop_body();

    add_diagonal(&graph, "matrix", 1);
    onnx_weight(&graph, "true", FRL_BOOL, "", &(bool){true});
    onnx_node(&graph, "y = Loop - true x body=@", &body);
    return finish_x_to_y(&graph);
}

static struct onnx branch(const char *line)
{
    struct onnx graph = {0};

    onnx_node(&graph, line);
    onnx_output(&graph, "result", FRL_FLOAT32, NULL);
    return graph;
}

struct onnx varied_model(void)
{
    static const char *const lines[] = {
        "wide = Conv image filters channels pads=[1,1,1,1]",
        "normal = BatchNormalization wide channels channels channels channels",
        "active = Relu normal",
        "deep = Conv active taps group=64 pads=[1,1,1,1]",
        "sum = Add deep active",
        "pooled = MaxPool sum kernel_shape=[2,2] strides=[2,2]",
        "lead = Shape pooled end=2",
        "flat_shape = Concat lead rest axis=0",
        "flat = Reshape pooled flat_shape",
        "tokens = Transpose flat perm=[0,2,1]",
        "query = MatMul tokens matrix",
        "scores = MatMul query flat",
        "weights = Softmax scores axis=-1",
        "mixed = MatMul weights tokens",
        "residual = Add mixed tokens",
        "features = LayerNormalization residual channels channels",
        "wave = Sin features",
        "places = NonZero wave",
    };
    struct onnx graph = {0}, body = loop_body();
    struct onnx then = branch("result = Tanh features"), otherwise = branch("result = Neg wave");
    float numbers[WIDTH * 3 * 3 * 3];

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = (float)(i % 7 + 1) / 8;
    onnx_input(&graph, "image", FRL_FLOAT32, "batch,3,height,width");
    onnx_weight(&graph, "filters", FRL_FLOAT32, "64,3,3,3", numbers);
    onnx_weight(&graph, "taps", FRL_FLOAT32, "64,1,3,3", numbers);
    onnx_weight(&graph, "channels", FRL_FLOAT32, "64", numbers);
    onnx_weight(&graph, "rest", FRL_INT64, "1", &(int64_t){-1});
    onnx_weight(&graph, "trips", FRL_INT64, "", &(int64_t){2});
    onnx_weight(&graph, "true", FRL_BOOL, "", &(bool){true});
    add_diagonal(&graph, "matrix", 0.5F);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        onnx_node(&graph, lines[i]);
    onnx_node(&graph, "chosen = If true then_branch=@ else_branch=@", &then, &otherwise);
    onnx_node(&graph, "looped = Loop trips true chosen body=@", &body);
    onnx_output(&graph, "features", FRL_FLOAT32, NULL);
    onnx_output(&graph, "places", FRL_INT64, NULL);
    onnx_output(&graph, "looped", FRL_FLOAT32, NULL);
    return onnx_finish(&graph);
}

frl_model load_model(frl_device device, struct onnx model)
{
    frl_model loaded = {0};

    CHECK_OK(frl_model_load_memory(device, model.data, model.size, NULL, &loaded));
    free(model.data);
    return loaded;
}

frl_predictor lone_predictor(struct onnx model)
{
    frl_device device = open_device();
    frl_model loaded = load_model(device, model);
    frl_predictor predictor = {0};

    CHECK_OK(frl_predictor_create(loaded, &predictor));
    CHECK_OK(frl_model_release(loaded));
    CHECK_OK(frl_device_release(device));
    return predictor;
}

frl_tensor ones(int64_t rows)
{
    float *data = malloc((size_t)rows * WIDTH * sizeof *data);
    frl_import_options options = {sizeof options, .release = free, .release_context = data};
    frl_tensor tensor = {0};

    CHECK(data);
    for (int64_t i = 0; i < rows * WIDTH; i++)
        data[i] = 1;
    CHECK_OK(frl_tensor_import(FRL_FLOAT32, (int64_t[]){rows, WIDTH}, 2, data, &options, &tensor));
    return tensor;
}

bool holds_only(frl_tensor tensor, float value)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    frl_tensor copy = {0};
    size_t same = 0;

    CHECK_OK(frl_tensor_get_info(tensor, &info));
    if (info.device_type != FRL_DEVICE_CPU) {
        CHECK_OK(frl_tensor_convert(tensor, FRL_FLOAT32, &copy));
        CHECK_OK(frl_tensor_data(copy, &info.data));
    }
    while (same < info.count && ((const float *)info.data)[same] == value)
        same++;
    CHECK_OK(frl_tensor_release(copy));
    return same == info.count && same > 0;
}

frl_status run_versioned(frl_predictor predictor, int64_t rows, const frl_run_options *options)
{
    frl_run_options own = options ? *options : (frl_run_options)FRL_SIZED(frl_run_options);
    frl_tensor input = ones(rows), output = {0};
    uint64_t version = 0;

    own.version = own.version ? own.version : &version;
    frl_status status = frl_predictor_run_with(predictor, &input, 1, &output, 1, &own);
    CHECK(status == FRL_OK ? holds_only(output, versioned_answer(*own.version)) : output.id == 0);
    CHECK_OK(frl_tensor_release(input));
    CHECK_OK(frl_tensor_release(output));
    return status;
}
