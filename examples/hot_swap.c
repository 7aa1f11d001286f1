/* hot_swap [DEVICE]: replaces a model 20 times while four threads serve from it.
 *
 * The threads know nothing of the updates. Version N of the model multiplies by N, so each thread
 * can check that its answer came wholly from the version that the run reports.
 */
#include <ferrule/ferrule.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/onnx_writer.h"

enum {
    SERVERS = 4,
    VERSIONS = 21
};

static frl_model model;
static atomic_bool stopping;
static atomic_long served[VERSIONS + 1];
static atomic_long wrong;

static void check(frl_status status)
{
    if (status != FRL_OK) {
        fprintf(stderr, "%s\n", frl_last_error());
        exit(1); /* Safe, though other threads are running. */
    }
}

static void publish(const char *path, int version)
{
    struct onnx graph = {0};

    onnx_input(&graph, "x", FRL_FLOAT32, "1,1");
    onnx_weight(&graph, "factor", FRL_FLOAT32, "1,1", &(float){(float)version});
    onnx_node(&graph, "y = MatMul x factor");
    onnx_output(&graph, "y", FRL_FLOAT32, "1,1");
    if (!onnx_save(onnx_finish(&graph), path)) {
        perror(path);
        exit(1);
    }
}

static void *serve(void *unused)
{
    const int64_t shape[] = {1, 1};
    float x = 3, y = 0;
    uint64_t version = 0;
    frl_run_options options = FRL_SIZED(frl_run_options);
    frl_predictor predictor;
    frl_tensor input, output;

    options.version = &version;
    check(frl_predictor_create(model, &predictor));
    check(frl_tensor_wrap(FRL_FLOAT32, shape, 2, &x, &input));
    check(frl_tensor_wrap(FRL_FLOAT32, shape, 2, &y, &output));
    while (!stopping) {
        check(frl_predictor_run_with(predictor, &input, 1, &output, 1, &options));
        wrong += y != x * (float)version;
        served[version]++;
    }
    frl_tensor_release(input);
    frl_tensor_release(output);
    frl_predictor_release(predictor);
    return NULL;
}

static void update(const char *path)
{
    for (int version = 1; version <= VERSIONS; version++) {
        if (version > 1) {
            publish(path, version);
            check(frl_model_reload(model, path));
        }
        do
            usleep(10000);
        while (served[version] == 0);
    }
    if (truncate(path, 10) == 0 && frl_model_reload(model, path) != FRL_OK)
        printf("A broken file changes nothing: %s\n", frl_last_error());
}

int main(int argc, char **argv)
{
    char path[] = "/tmp/hot_swap-XXXXXX";
    pthread_t threads[SERVERS];
    frl_device device;
    int started = 0;

    check(frl_device_open(argc > 1 ? argv[1] : "cpu", NULL, &device));
    if (close(mkstemp(path)) != 0) {
        perror(path);
        return 1;
    }
    publish(path, 1);
    check(frl_model_load(device, path, NULL, &model));
    frl_device_release(device); /* The model keeps it alive. */
    while (started < SERVERS && pthread_create(&threads[started], NULL, serve, NULL) == 0)
        started++;
    if (started == SERVERS)
        update(path);
    stopping = true;
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    frl_model_release(model);
    unlink(path);
    for (int version = 1; version <= VERSIONS; version++)
        printf("version %2d served %ld runs\n", version, served[version]);
    printf("%ld wrong answers\n", wrong);
    return started != SERVERS || wrong != 0;
}
