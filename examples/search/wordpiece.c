/* Cutting text into words, and words into the longest pieces that the vocabulary has. */
#include "wordpiece.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum {
    LONGEST_WORD = 100
};

struct piece {
    char *text;
    int64_t token;
};

struct sentence {
    const struct vocabulary *vocabulary;
    int64_t *tokens;
    size_t count, capacity;
    char word[LONGEST_WORD * MB_LEN_MAX];
    size_t word_bytes, word_letters;
};

static int compare_pieces(const void *a, const void *b)
{
    return strcmp(((const struct piece *)a)->text, ((const struct piece *)b)->text);
}

static int64_t find(const struct vocabulary *vocabulary, const char *text)
{
    const struct piece *found = bsearch(&(struct piece){(char *)text, 0}, vocabulary->pieces,
                                        vocabulary->count, sizeof *found, compare_pieces);

    return found ? found->token : -1;
}

static bool add_piece(struct vocabulary *vocabulary, const char *line)
{
    struct piece *grown = reallocarray(vocabulary->pieces, vocabulary->count + 1, sizeof *grown);

    if (!grown)
        return false;
    vocabulary->pieces = grown;
    grown[vocabulary->count] =
        (struct piece){strndup(line, strcspn(line, "\r\n")), (int64_t)vocabulary->count};
    return grown[vocabulary->count++].text != NULL;
}

bool vocabulary_load(const char *path, struct vocabulary *out)
{
    FILE *file = fopen(path, "r");
    char *line = NULL;
    size_t capacity = 0;
    bool good = file != NULL;

    *out = (struct vocabulary){0};
    while (good && getline(&line, &capacity, file) >= 0)
        good = add_piece(out, line);
    if (!good)
        perror(path);
    if (file)
        fclose(file);
    free(line);
    if (good && out->count > 0) {
        qsort(out->pieces, out->count, sizeof *out->pieces, compare_pieces);
        out->unknown = find(out, "[UNK]");
        out->first = find(out, "[CLS]");
        out->last = find(out, "[SEP]");
        if (out->unknown >= 0 && out->first >= 0 && out->last >= 0)
            return true;
    }
    if (good)
        fprintf(stderr, "%s is not a BERT vocabulary: it lacks [UNK], [CLS] or [SEP]\n", path);
    vocabulary_free(out);
    return false;
}

void vocabulary_free(struct vocabulary *vocabulary)
{
    for (size_t i = 0; i < vocabulary->count; i++)
        free(vocabulary->pieces[i].text);
    free(vocabulary->pieces);
    *vocabulary = (struct vocabulary){0};
}

static void emit(struct sentence *sentence, int64_t token)
{
    if (sentence->count + 1 < sentence->capacity)
        sentence->tokens[sentence->count++] = token;
}

/* A word with any part that is not in the vocabulary becomes one unknown token. */
static void end_word(struct sentence *sentence)
{
    size_t count_before = sentence->count;
    bool known = sentence->word_letters <= LONGEST_WORD;

    for (size_t start = 0; known && start < sentence->word_bytes;) {
        char piece[sizeof sentence->word + 3];
        size_t end = sentence->word_bytes + 1;
        int64_t token = -1;

        while (token < 0 && --end > start) {
            snprintf(piece, sizeof piece, "%s%.*s", start ? "##" : "", (int)(end - start),
                     sentence->word + start);
            token = find(sentence->vocabulary, piece);
        }
        known = token >= 0;
        emit(sentence, token);
        start = end;
    }
    if (!known) {
        sentence->count = count_before;
        emit(sentence, sentence->vocabulary->unknown);
    }
    sentence->word_bytes = sentence->word_letters = 0;
}

static void add_letter(struct sentence *sentence, wint_t letter)
{
    /* The lower-case letters from U+00E0 on, without their accents; a dot where there is none. */
    static const char plain[] = "aaaaaa.ceeeeiiii.nooooo..uuuuy.y.a.a.a.c.c.c.c.d...e.e.e.e.e.g.g"
                                ".g.g.h...i.i.i.i.....j.k..l.l.l.....n.n.n....o.o.o...r.r.r.s.s.s"
                                ".s.t.t...u.u.u.u.u.u.w.y..z.z.z";
    const wint_t first_accented = 0xE0;

    letter = towlower(letter);
    if (letter - first_accented < strlen(plain) && plain[letter - first_accented] != '.')
        letter = (wint_t)plain[letter - first_accented];
    if (++sentence->word_letters <= LONGEST_WORD)
        sentence->word_bytes +=
            wcrtomb(sentence->word + sentence->word_bytes, (wchar_t)letter, &(mbstate_t){0});
}

static bool is_word_by_itself(wint_t letter)
{
    bool punctuation = letter < 0x100 || (letter >= 0x2010 && letter <= 0x205E) ||
                       (letter >= 0x3001 && letter <= 0x3011) ||
                       (letter >= 0xFF01 && letter <= 0xFF1F);

    return (punctuation && iswpunct(letter)) || (letter >= 0x3400 && letter <= 0x9FFF);
}

size_t tokenize(const struct vocabulary *vocabulary, const char *text, int64_t *tokens,
                size_t capacity)
{
    struct sentence sentence = {vocabulary, tokens, .capacity = capacity};

    emit(&sentence, vocabulary->first);
    while (*text) {
        wchar_t wide = 0;
        size_t bytes = mbrtowc(&wide, text, MB_LEN_MAX, &(mbstate_t){0});
        wint_t letter = (wint_t)wide;
        bool accent = letter >= 0x300 && letter <= 0x36F;

        text += bytes <= MB_LEN_MAX ? bytes : 1;
        if (iswspace(letter) || letter == 0xA0) {
            end_word(&sentence);
        } else if (is_word_by_itself(letter)) {
            end_word(&sentence);
            add_letter(&sentence, letter);
            end_word(&sentence);
        } else if (!accent && !iswcntrl(letter)) {
            add_letter(&sentence, letter);
        }
    }
    end_word(&sentence);
    tokens[sentence.count] = vocabulary->last;
    return sentence.count + 1;
}
