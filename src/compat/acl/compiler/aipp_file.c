/* Reading an AIPP configuration, which is in protobuf's text form. */
#include <locale.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "compat/acl/compiler/compiler.h"
#include "compat/acl/compiler/words.h"

enum {
    LARGEST_SIDE = 1 << 16
};

#define NUMBERS(name, field, count)               \
    {                                             \
        name, offsetof(struct aipp, field), count \
    }
#define SIZE(name, field)                           \
    {                                               \
        name, offsetof(struct aipp, field), 0, true \
    }

/* A key with a count ends in a digit below that. */
static const struct key {
    const char *name;
    size_t offset;
    int count;
    bool is_size;
} keys[] = {
    SIZE("related_input_rank", input_index),
    SIZE("src_image_size_h", source[0]),
    SIZE("src_image_size_w", source[1]),
    SIZE("crop", crops),
    SIZE("load_start_pos_h", crop_start[0]),
    SIZE("load_start_pos_w", crop_start[1]),
    SIZE("crop_size_h", crop_size[0]),
    SIZE("crop_size_w", crop_size[1]),
    SIZE("rbuv_swap_switch", swaps_red_blue),
    SIZE("ax_swap_switch", swaps_alpha),
    SIZE("csc_switch", converts),
    NUMBERS("matrix_r0c", matrix[0], 3),
    NUMBERS("matrix_r1c", matrix[1], 3),
    NUMBERS("matrix_r2c", matrix[2], 3),
    NUMBERS("input_bias_", input_bias, 3),
    NUMBERS("output_bias_", output_bias, 3),
    NUMBERS("mean_chn_", mean, PICTURE_CHANNELS),
    NUMBERS("min_chn_", least, PICTURE_CHANNELS),
    NUMBERS("var_reci_chn_", factor, PICTURE_CHANNELS),
    SIZE("padding", pads),
    SIZE("top_padding_size", pad_before[0]),
    SIZE("left_padding_size", pad_before[1]),
    SIZE("bottom_padding_size", pad_after[0]),
    SIZE("right_padding_size", pad_after[1]),
    NUMBERS("padding_value", pad_value, 0),
    NUMBERS("cpadding_value", unused, 0),
    NUMBERS("max_src_image_size", unused, 0),
    NUMBERS("support_rotation", unused, 0),
    NUMBERS("resize_output_h", unused, 0),
    NUMBERS("resize_output_w", unused, 0),
};

static const char *const format_names[] = {NULL, "YUV420SP_U8", "RGB888_U8", "XRGB8888_U8",
                                           "YUV400_U8"};

/* NaN if it is none. */
static double read_number(const char *text)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end = NULL;
    const double number = strtod_l(text, &end, plain);

    freelocale(plain);
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return strcasecmp(text, "true") == 0;
    return end > text && (!*end || strcmp(end, "f") == 0) ? number : NAN;
}

static frl_status set_number(const struct words *words, const char *name, const char *value,
                             struct aipp *aipp)
{
    const double number = read_number(value);

    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        const size_t length = strlen(key->name);

        if (strncmp(name, key->name, length) != 0 || strlen(name) != length + (key->count > 0) ||
            (key->count && (name[length] < '0' || name[length] >= '0' + key->count)))
            continue;
        WORDS_CHECK(words, isfinite(number), "%s cannot be \"%.100s\"", name, value);
        WORDS_CHECK(words,
                    !key->is_size ||
                        (number >= 0 && number <= LARGEST_SIDE && number == floor(number)),
                    "%s cannot be %.100s", name, value);
        ((double *)((char *)aipp + key->offset))[key->count ? name[length] - '0' : 0] = number;
        return FRL_OK;
    }
    WORDS_CHECK(words,
                number == 0 &&
                    (strcmp(name, "resize") == 0 || strcmp(name, "single_line_mode") == 0),
                "\"%.100s\" is no setting that is supported", name);
    return FRL_OK;
}

static frl_status set(const struct words *words, const char *name, const char *value,
                      struct aipp *aipp)
{
    if (strcmp(name, "aipp_mode") == 0) {
        WORDS_CHECK(words, strcmp(value, "static") == 0,
                    "only the aipp_mode static is supported, not \"%.100s\"", value);
    } else if (strcmp(name, "related_input_name") == 0) {
        aipp->input_name = value;
    } else if (strcmp(name, "input_format") == 0) {
        for (enum picture_format format = PICTURE_YUV420SP; format < COUNT_OF(format_names);
             format++)
            aipp->format = strcmp(value, format_names[format]) == 0 ? format : aipp->format;
        WORDS_CHECK(
            words, aipp->format,
            "the input_format is YUV420SP_U8, RGB888_U8, XRGB8888_U8 or YUV400_U8, not \"%.100s\"",
            value);
    } else {
        return set_number(words, name, value, aipp);
    }
    return FRL_OK;
}

/* Blocks do not nest, so braces tell nothing that "aipp_op" does not. */
frl_status aipp_read(struct region *region, const char *path, struct aipp **out)
{
    struct aipp *aipp = NULL, **link = out;
    const char *name = NULL, *value = NULL;
    struct words words;
    char *text = NULL;
    size_t length = 0;

    FRL_TRY(text_read(region, path, &text, &length));
    FRL_TRY(words_start(region, path, text, length, "{}:,;", &words));
    for (;;) {
        FRL_TRY(words_next(&words, &name));
        const bool begins = name && strcmp(name, "aipp_op") == 0;

        WORDS_CHECK(&words, begins || aipp, "it must begin with aipp_op {");
        WORDS_CHECK(&words, (name && !begins) || !aipp || aipp->format,
                    "an aipp_op has no input_format");
        if (!name)
            return FRL_OK;
        if (begins) {
            FRL_TRY(REGION_NEW(region, aipp, 1));
            *aipp = (struct aipp){.factor = {1, 1, 1, 1}};
            *link = aipp;
            link = &aipp->next;
            continue;
        }
        FRL_TRY(words_next(&words, &value));
        WORDS_CHECK(&words, value, "%.100s has no value", name);
        FRL_TRY(set(&words, name, value, aipp));
    }
}
