/* search MODEL.onnx VOCAB.txt [QUERY [SENTENCE...]]: ranks sentences by meaning against a query.
 *
 * The model is a BERT-style encoder, such as all-MiniLM-L6-v2. A sentence's embedding is the mean
 * of its tokens' vectors, and its score is the cosine to the query's.
 */
#include <ferrule/ferrule.h>

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "wordpiece.h"

enum {
    MOST_TOKENS = 256,
    MOST_FEATURES = 1024,
    INPUT_COUNT = 3
};

static const char *const default_query = "How do I keep my service from crashing?";
static const char *const default_sentences[] = {
    "The bakery sells warm bread every morning.",
    "A server should stay up when something fails.",
    "Waves were crashing on the rocks all night.",
    "Handle errors so that the program does not abort.",
    "She keeps her tomatoes in a greenhouse.",
    "The train to the coast leaves at noon.",
};

struct encoder {
    struct vocabulary vocabulary;
    frl_model model;
    frl_predictor predictor;
};

struct embedding {
    const char *text;
    float features[MOST_FEATURES]; /* of length 1, padded with zeros */
    size_t tokens;
    double milliseconds, score;
};

static void check(frl_status status)
{
    if (status != FRL_OK) {
        fprintf(stderr, "search: %s\n", frl_last_error());
        exit(1);
    }
}

static double milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static double dot(const struct embedding *a, const struct embedding *b)
{
    double sum = 0;

    for (size_t i = 0; i < MOST_FEATURES; i++)
        sum += (double)a->features[i] * b->features[i];
    return sum;
}

static void pool(frl_tensor vectors, struct embedding *out)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    check(frl_tensor_get_info(vectors, &info));
    if (info.dtype != FRL_FLOAT32 || info.rank != 3 || info.shape[2] > MOST_FEATURES) {
        fputs("search: the model does not give a float32 vector for each token\n", stderr);
        exit(1);
    }
    for (size_t i = 0; i < info.count; i++)
        out->features[i % (size_t)info.shape[2]] += ((const float *)info.data)[i];
    float length = (float)sqrt(dot(out, out));
    for (size_t i = 0; i < MOST_FEATURES && length > 0; i++)
        out->features[i] /= length;
}

static void embed(const struct encoder *encoder, const char *text, struct embedding *out)
{
    static const char *const names[] = {"input_ids", "attention_mask", "token_type_ids"};
    int64_t data[INPUT_COUNT][MOST_TOKENS] = {0};
    frl_tensor inputs[INPUT_COUNT] = {0}, output = {0};
    frl_model_info model = FRL_SIZED(frl_model_info);
    frl_run_options options = FRL_SIZED(frl_run_options);

    *out = (struct embedding){.text = text};
    out->tokens = tokenize(&encoder->vocabulary, text, data[0], MOST_TOKENS);
    for (size_t i = 0; i < out->tokens; i++)
        data[1][i] = 1;
    check(frl_model_get_info(encoder->model, &model));
    size_t count = model.input_count < INPUT_COUNT ? model.input_count : INPUT_COUNT;
    for (size_t i = 0, position = 0; i < count; i++) {
        check(frl_model_find_input(encoder->model, names[i], &position));
        check(frl_tensor_wrap(FRL_INT64, (int64_t[]){1, (int64_t)out->tokens}, 2, data[i],
                              &inputs[position % INPUT_COUNT]));
    }
    options.output_indices = &(size_t){0};
    double start = milliseconds();
    check(frl_predictor_run_with(encoder->predictor, inputs, count, &output, 1, &options));
    out->milliseconds = milliseconds() - start;
    pool(output, out);
    frl_tensor_release(output);
    for (size_t i = 0; i < INPUT_COUNT; i++)
        frl_tensor_release(inputs[i]);
}

static int by_falling_score(const void *a, const void *b)
{
    double difference = ((const struct embedding *)b)->score - ((const struct embedding *)a)->score;

    return (difference > 0) - (difference < 0);
}

static int rank(const struct encoder *encoder, const char *question, const char *const *sentences,
                size_t count)
{
    struct embedding *ranked = calloc(count, sizeof *ranked);
    struct embedding query;

    if (!ranked) {
        perror("search");
        return 1;
    }
    embed(encoder, question, &query);
    for (size_t i = 0; i < count; i++) {
        embed(encoder, sentences[i], &ranked[i]);
        ranked[i].score = dot(&query, &ranked[i]);
    }
    qsort(ranked, count, sizeof *ranked, by_falling_score);
    printf("Query: %s\n\n score  tokens      ms  sentence\n", question);
    for (size_t i = 0; i < count; i++)
        printf("%6.3f  %6zu  %6.2f  %s\n", ranked[i].score, ranked[i].tokens,
               ranked[i].milliseconds, ranked[i].text);
    free(ranked);
    return 0;
}

int main(int argc, char **argv)
{
    struct encoder encoder = {0};

    if (argc < 3) {
        fputs("usage: search MODEL.onnx VOCAB.txt [QUERY [SENTENCE...]]\n", stderr);
        return 2;
    }
    setlocale(LC_CTYPE, "C.UTF-8");
    double start = milliseconds();
    check(frl_model_load((frl_device){0}, argv[1], NULL, &encoder.model));
    check(frl_predictor_create(encoder.model, &encoder.predictor));
    printf("Loaded the model in %.0f ms.\n", milliseconds() - start);

    int status = !vocabulary_load(argv[2], &encoder.vocabulary) ||
                 rank(&encoder, argc > 3 ? argv[3] : default_query,
                      argc > 4 ? (const char *const *)argv + 4 : default_sentences,
                      argc > 4 ? (size_t)argc - 4 : sizeof default_sentences / sizeof(char *));

    vocabulary_free(&encoder.vocabulary);
    frl_predictor_release(encoder.predictor);
    frl_model_release(encoder.model);
    return status;
}
