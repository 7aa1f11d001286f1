/* BERT's uncased WordPiece tokenizer. It strips accents from Latin letters only. */
#ifndef WORDPIECE_H
#define WORDPIECE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct vocabulary {
    struct piece *pieces; /* sorted by text */
    size_t count;
    int64_t unknown, first, last; /* [UNK], [CLS] and [SEP] */
};

/* Reads a vocab.txt, whose line N is token N. On failure it says why, on stderr. */
bool vocabulary_load(const char *path, struct vocabulary *out);
void vocabulary_free(struct vocabulary *vocabulary);

/* Writes up to `capacity` (2 or more) tokens, and returns how many. LC_CTYPE must be UTF-8. */
size_t tokenize(const struct vocabulary *vocabulary, const char *text, int64_t *tokens,
                size_t capacity);

#endif
