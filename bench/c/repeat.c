/* Runs a predictor over and over, for threads that Python's lock would hold up. */
#include <ferrule/ferrule.h>
#include <stdlib.h>
#include <time.h>

FRL_API double bench_repeat(frl_predictor predictor, const frl_tensor *inputs, size_t input_count,
                            const frl_tensor *outputs, size_t output_count, double seconds);

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Returns the runs a second, or 0 after a failure. An output of id 0 is made anew in each run. */
double bench_repeat(frl_predictor predictor, const frl_tensor *inputs, size_t input_count,
                    const frl_tensor *outputs, size_t output_count, double seconds)
{
    frl_tensor *results = calloc(output_count, sizeof *results);
    const double start = seconds_now();
    frl_status status = results ? FRL_OK : FRL_OUT_OF_MEMORY;
    double runs = 0;

    while (status == FRL_OK && seconds_now() < start + seconds) {
        for (size_t i = 0; i < output_count; i++)
            results[i] = outputs[i];
        status = frl_predictor_run(predictor, inputs, input_count, results, output_count);
        for (size_t i = 0; i < output_count; i++) {
            if (outputs[i].id == 0)
                frl_tensor_release(results[i]);
        }
        runs++;
    }
    free(results);
    return status == FRL_OK ? runs / (seconds_now() - start) : 0;
}
