/* small_model MODEL.onnx VOCAB.txt: writes a stand-in for the demo's encoder, for use offline.
 *
 * It is not trained. Each run of up to three letters has a random vector, so sentences are near
 * each other if they are spelled alike, whatever they mean.
 */
#include <stdio.h>

#include "../support/onnx_writer.h"

enum {
    LETTERS = 26,
    SPECIAL_TOKENS = 3,
    RUNS = LETTERS + LETTERS * LETTERS + LETTERS * LETTERS * LETTERS,
    TOKENS = SPECIAL_TOKENS + 2 * RUNS,
    FEATURES = 128
};

static bool write_vocabulary(const char *path)
{
    FILE *file = fopen(path, "w");

    if (!file)
        return false;
    fputs("[UNK]\n[CLS]\n[SEP]\n", file);
    for (int token = 0; token < 2 * RUNS; token++) {
        fputs(token < RUNS ? "" : "##", file);
        for (int rest = token % RUNS; rest >= 0; rest = rest / LETTERS - 1)
            fputc('a' + rest % LETTERS, file);
        fputc('\n', file);
    }
    return fclose(file) == 0;
}

static bool write_model(const char *path)
{
    static int8_t table[TOKENS][FEATURES];
    struct onnx graph = {0};
    uint64_t state = 1;
    char shape[32];

    for (int token = SPECIAL_TOKENS; token < TOKENS; token++) {
        for (int feature = 0; feature < FEATURES; feature++) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            table[token][feature] = state >> 63 ? 1 : -1;
        }
    }
    snprintf(shape, sizeof shape, "%d,%d", TOKENS, FEATURES);
    onnx_input(&graph, "input_ids", FRL_INT64, "batch,tokens");
    onnx_weight(&graph, "table", FRL_INT8, shape, table);
    onnx_node(&graph, "signs = Gather table input_ids");
    onnx_node(&graph, "vectors = Cast signs to=1");
    onnx_output(&graph, "vectors", FRL_FLOAT32, "batch,tokens,features");
    return onnx_save(onnx_finish(&graph), path);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: small_model MODEL.onnx VOCAB.txt\n", stderr);
        return 2;
    }
    if (write_model(argv[1]) && write_vocabulary(argv[2]))
        return 0;
    perror("small_model");
    return 1;
}
