/* bench_lifetimes MEASURE [MODEL]: one of the measurements that lifetimes.py reports, as numbers on
 * one line. MODEL is an encoder with BERT's three inputs. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/onnx_writer.h"
#include "support/process.h"

enum {
    ROUNDS = 101,
    CALLS = 10000,
    CLONES = 16,
    MOST_BATCH = 4,
    MOST_TOKENS = 32,
    MOST_SAMPLES = 1 << 20
};

static const char *path;
static frl_device device;
static frl_model model;
static frl_predictor predictor;
static atomic_int reloads_left;

static void check(frl_status status)
{
    if (status != FRL_OK) {
        fprintf(stderr, "%s\n", frl_last_error());
        exit(1);
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double quantile(double *samples, size_t count, double share)
{
    qsort(samples, count, sizeof *samples, ascending);
    return samples[(size_t)((double)(count - 1) * share)];
}

static void load(int64_t threads)
{
    check(frl_device_open("cpu", &(frl_device_options){sizeof(frl_device_options), threads},
                          &device));
    check(frl_model_load(device, path, NULL, &model));
    check(frl_predictor_create(model, &predictor));
}

static double encode(frl_predictor encoder, int64_t batch, int64_t tokens)
{
    static int64_t ones[MOST_BATCH * MOST_TOKENS];
    frl_tensor input = {0}, output = {0};

    for (int64_t i = 0; i < batch * tokens; i++)
        ones[i] = 1;
    check(frl_tensor_wrap(FRL_INT64, (int64_t[]){batch, tokens}, 2, ones, &input));
    double start = clock_seconds();
    check(frl_predictor_run(encoder, (frl_tensor[]){input, input, input}, 3, &output, 1));
    double seconds = clock_seconds() - start;
    frl_tensor_release(input);
    frl_tensor_release(output);
    return seconds;
}

/* ONNX Runtime's C interface is a table of functions, whose places are fixed. */
enum {
    CREATE_ENVIRONMENT = 3,
    CREATE_SESSION = 7,
    RUN = 9,
    CREATE_OPTIONS = 10,
    SET_THREADS = 24,
    WRAP_TENSOR = 49,
    DESCRIBE_CPU_MEMORY = 69
};

typedef void (*any_function)(void);
static const any_function *peer;
static void *peer_session, *peer_tensors[2];
static frl_tensor x, y;

#define PEER(place, ...) (((void *(*)(void *, ...))peer[place])(__VA_ARGS__) ? abort() : (void)0)

/* From the library that $ONNXRUNTIME_LIBRARY names. */
static void load_peer(void)
{
    static float data[2][16];
    void *library = dlopen(getenv("ONNXRUNTIME_LIBRARY"), RTLD_NOW),
         *entry = dlsym(library, "OrtGetApiBase");
    void *environment = NULL, *options = NULL, *memory = NULL;

    if (!entry)
        abort();
    const any_function *base = ((const any_function *(*)(void))entry)();
    peer = ((const any_function *(*)(uint32_t))base[0])(1);
    PEER(CREATE_ENVIRONMENT, (void *)3, "bench", &environment);
    PEER(CREATE_OPTIONS, &options);
    PEER(SET_THREADS, options, 1);
    PEER(CREATE_SESSION, environment, path, options, &peer_session);
    PEER(DESCRIBE_CPU_MEMORY, NULL, 0, &memory);
    for (int i = 0; i < 2; i++)
        PEER(WRAP_TENSOR, memory, data[i], sizeof data[i], (int64_t[]){1, 16}, 2UL, 1,
             &peer_tensors[i]);
}

static void clone_and_release(void)
{
    frl_predictor clone = {0};

    check(frl_predictor_clone(predictor, &clone));
    check(frl_predictor_release(clone));
}

static void run_in_place(void)
{
    check(frl_predictor_run(predictor, &x, 1, &y, 1));
}

static void run_peer_in_place(void)
{
    PEER(RUN, peer_session, NULL, (const char *[]){"x"}, &peer_tensors[0], 1UL,
         (const char *[]){"y"}, 1UL, &peer_tensors[1]);
}

/* Seconds for each of those three, taken in turns. It writes MODEL. */
static void small_calls(void)
{
    void (*const calls[])(void) = {clone_and_release, run_in_place, run_peer_in_place};
    struct onnx graph = {0};
    double samples[3][ROUNDS];

    onnx_input(&graph, "x", FRL_FLOAT32, "1,16");
    onnx_node(&graph, "y = Relu x");
    onnx_output(&graph, "y", FRL_FLOAT32, "1,16");
    if (!onnx_save(onnx_finish(&graph), path))
        exit(1);
    load(1);
    load_peer();
    check(frl_tensor_create(device, FRL_FLOAT32, (int64_t[]){1, 16}, 2, &x));
    check(frl_tensor_create(device, FRL_FLOAT32, (int64_t[]){1, 16}, 2, &y));
    for (int turn = 0; turn < 3 * ROUNDS; turn++) {
        double start = clock_seconds();

        for (int call = 0; call < CALLS; call++)
            calls[turn % 3]();
        samples[turn % 3][turn / 3] = (clock_seconds() - start) / CALLS;
    }
    for (int i = 0; i < 3; i++)
        printf("%g ", quantile(samples[i], ROUNDS, 0.5));
}

static void print_resident(const char *figure)
{
    printf("%lld ", (long long)status_bytes(figure));
}

/* Resident bytes before, and their peak; and the weights' bytes. */
static void load_peak(void)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    print_resident("VmRSS");
    load(0);
    print_resident("VmHWM");
    check(frl_model_get_info(model, &info));
    printf("%llu", (unsigned long long)info.weight_bytes);
}

/* Resident bytes with one predictor, and with 16 more that have each run. */
static void clones(void)
{
    load(0);
    encode(predictor, 1, 16);
    print_resident("VmRSS");
    for (int i = 0; i < CLONES; i++) {
        frl_predictor clone = {0};

        check(frl_predictor_clone(predictor, &clone));
        encode(clone, 1, 16);
    }
    print_resident("VmRSS");
}

/* Resident bytes after the largest shape alone, and after 10,000 random ones. */
static void shapes(void)
{
    uint64_t state = 1;

    load(0);
    encode(predictor, MOST_BATCH, MOST_TOKENS);
    print_resident("VmRSS");
    for (int i = 0; i < 10000; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        encode(predictor, 1 + (int64_t)(state >> 40) % MOST_BATCH,
               1 + (int64_t)(state >> 50) % MOST_TOKENS);
    }
    print_resident("VmRSS");
}

static void *keep_reloading(void *unused)
{
    for (; reloads_left > 0; reloads_left--)
        check(frl_model_reload(model, path));
    return NULL;
}

static void print_latencies(double *samples, size_t count)
{
    printf("%g %g %g ", quantile(samples, count, 0.5), quantile(samples, count, 0.99),
           quantile(samples, count, 1));
}

/* Resident bytes, and the median, 99th percentile and largest latency: first alone, and then for
 * 1,000 reloads by another thread. */
static void reloads(void)
{
    static double samples[MOST_SAMPLES];
    size_t count = 0;
    pthread_t reloader;

    memset(samples, 1, sizeof samples);
    load(1);
    for (; count < 1000; count++)
        samples[count] = encode(predictor, 1, 16);
    print_resident("VmRSS");
    print_latencies(samples, count);
    reloads_left = 1000;
    if (pthread_create(&reloader, NULL, keep_reloading, NULL) != 0)
        exit(1);
    for (count = 0; reloads_left > 0 && count < MOST_SAMPLES; count++)
        samples[count] = encode(predictor, 1, 16);
    pthread_join(reloader, NULL);
    encode(predictor, 1, 16);
    print_resident("VmRSS");
    print_latencies(samples, count);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*measure)(void);
    } table[] = {{"small_calls", small_calls},
                 {"load_peak", load_peak},
                 {"clones", clones},
                 {"shapes", shapes},
                 {"reloads", reloads}};

    for (size_t i = 0; argc == 3 && i < sizeof table / sizeof *table; i++) {
        if (strcmp(argv[1], table[i].name) == 0) {
            path = argv[2];
            table[i].measure();
            putchar('\n');
            return 0;
        }
    }
    fputs("usage: bench_lifetimes small_calls|load_peak|clones|shapes|reloads MODEL\n", stderr);
    return 2;
}
