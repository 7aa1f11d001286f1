/* hello MODEL.onnx INPUT.npy: prints the first number of a model's one float32 output. */
#include <ferrule/ferrule.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    frl_model model = {0};
    frl_predictor predictor = {0};
    frl_tensor input = {0}, output = {0};
    void *data = NULL;

    if (argc != 3 || frl_model_load((frl_device){0}, argv[1], NULL, &model) ||
        frl_predictor_create(model, &predictor) || frl_tensor_load_npy(argv[2], &input) ||
        frl_predictor_run(predictor, &input, 1, &output, 1) || frl_tensor_data(output, &data)) {
        fprintf(stderr, "%s\n", argc != 3 ? "usage: hello MODEL INPUT.npy" : frl_last_error());
        return 1;
    }
    printf("%g\n", *(float *)data);
    return 0; /* Releasing is optional at exit, and right in any order. */
}
