/* bench_lifetimes MEASURE [MODEL]: one of the measurements that lifetimes.py reports, as numbers on
 * one line. MODEL is an encoder with BERT's three inputs. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/onnx_writer.h"
#include "support/process.h"

enum {
    ROUNDS = 21,
    CALLS = 100000,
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

/* Seconds for a clone with its release, for a one-node run in place, and for one with a new output.
 */
static void small_calls(void)
{
    struct onnx graph = {0};
    double samples[3][ROUNDS];
    frl_tensor x = {0}, y = {0};

    onnx_input(&graph, "x", FRL_FLOAT32, "1,16");
    onnx_node(&graph, "y = Relu x");
    onnx_output(&graph, "y", FRL_FLOAT32, "1,16");
    if (!onnx_save(onnx_finish(&graph), path))
        exit(1);
    load(1);
    check(frl_tensor_create(device, FRL_FLOAT32, (int64_t[]){1, 16}, 2, &x));
    check(frl_tensor_create(device, FRL_FLOAT32, (int64_t[]){1, 16}, 2, &y));
    for (int turn = 0; turn < 3 * ROUNDS; turn++) {
        double start = clock_seconds();

        for (int call = 0; call < CALLS; call++) {
            frl_predictor clone = {0};
            frl_tensor output = turn % 3 == 1 ? y : (frl_tensor){0};

            check(turn % 3 == 0 ? frl_predictor_clone(predictor, &clone)
                                : frl_predictor_run(predictor, &x, 1, &output, 1));
            if (turn % 3 != 1)
                check(turn % 3 == 0 ? frl_predictor_release(clone) : frl_tensor_release(output));
        }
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
