/* Reading an atc command line. */
#include <stddef.h>
#include <string.h>

#include "compat/acl/compiler/compiler.h"
#include "compat/acl/compiler/words.h"

#define OPTION(name, field)                            \
    {                                                  \
        name, offsetof(struct compiler_command, field) \
    }

static const struct option {
    const char *name;
    size_t offset;
} options[] = {
    OPTION("model", model),
    OPTION("insert_op_conf", insert_op_conf),
    OPTION("input_shape", input_shape),
    OPTION("input_shape_range", input_shape),
    OPTION("out_nodes", out_nodes),
    OPTION("input_format", input_format),
    OPTION("input_fp16_nodes", input_fp16_nodes),
    OPTION("output_type", output_type),
    OPTION("dynamic_batch_size", presets[PRESET_BATCH]),
    OPTION("dynamic_image_size", presets[PRESET_PICTURE]),
    OPTION("dynamic_dims", presets[PRESET_DIMS]),
};

/* They change what a program feeds or gets. Any other only tunes the compiler. */
static const char *const refused[] = {"weight", "singleop", "is_input_adjust_hw_layout",
                                      "is_output_adjust_hw_layout"};

static bool is_named(const char *word, size_t length, const char *name)
{
    return strlen(name) == length && memcmp(word, name, length) == 0;
}

static frl_status read_option(struct words *words, const char *word, struct compiler_command *out)
{
    WORDS_CHECK(words, strncmp(word, "--", 2) == 0,
                "\"%.100s\" is no option. Quote a value that has spaces", word);
    word += 2;
    const size_t length = strcspn(word, "=");
    const char *value = word + length + 1;

    if (!word[length])
        FRL_TRY(words_next(words, &value));
    WORDS_CHECK(words, value && (word[length] || strncmp(value, "--", 2) != 0),
                "--%.100s has no value", word);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        WORDS_CHECK(words,
                    !is_named(word, length, refused[i]) || !*value || strcmp(value, "false") == 0,
                    "--%s is not supported", refused[i]);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (is_named(word, length, options[i].name) && *value)
            memcpy((char *)out + options[i].offset, &value, sizeof value);
    }
    return FRL_OK;
}

static frl_status from_folder_of(struct region *region, const char *file, const char **path)
{
    const char *slash = file ? strrchr(file, '/') : NULL;
    char *joined = NULL;

    if (!slash || !*path || **path == '/')
        return FRL_OK;
    const size_t capacity = strlen(file) + strlen(*path) + 1;

    FRL_TRY(REGION_NEW(region, joined, capacity));
    text_append(joined, capacity, "%.*s%s", (int)(slash + 1 - file), file, *path);
    *path = joined;
    return FRL_OK;
}

/* A model's file begins with a control character or a brace, so it is never taken for one. */
static bool is_command(const char *text)
{
    text += strspn(text, "\xEF\xBB\xBF \t\r\n");
    while (*text == '#') {
        text += strcspn(text, "\r\n");
        text += strspn(text, " \t\r\n");
    }
    const size_t length = strcspn(text, " \t\r\n\\");

    return is_named(text, length, "atc") ||
           (length > 4 && strchr("/.", *text) && is_named(text + length - 4, 4, "/atc"));
}

/* What follows is about the compiler's log. */
static bool is_redirection(const char *word)
{
    word += strspn(word, "12&");
    return *word == '>' || *word == '|';
}

frl_status command_read(struct region *region, const frl_model_parts *parts,
                        struct compiler_command *out)
{
    size_t length = (size_t)min64((int64_t)parts->graph_size, LONGEST_TEXT + 1);
    const char *text = NULL, *word = NULL;
    struct words words;

    *out = (struct compiler_command){0};
    const frl_status status = parts->graph_path
                                  ? text_read(region, parts->graph_path, (char **)&text, &length)
                                  : region_string(region, parts->graph, length, &text);

    /* The load says why a file cannot be read, and takes a folder or a prefix too. */
    if (status != FRL_OK || !is_command(text))
        return status == FRL_OUT_OF_MEMORY ? status : FRL_OK;
    FRL_TRY(words_start(region, parts->graph_path ? parts->graph_path : "the atc command", text,
                        length, "", &words));
    FRL_TRY(words_next(&words, &word));
    FRL_TRY(words_next(&words, &word));
    while (word && !is_redirection(word)) {
        FRL_TRY(read_option(&words, word, out));
        FRL_TRY(words_next(&words, &word));
    }
    FRL_CHECK(out->model, FRL_BAD_MODEL, "%s has no --model", words.name);
    FRL_TRY(from_folder_of(region, parts->graph_path, &out->model));
    return from_folder_of(region, parts->graph_path, &out->insert_op_conf);
}
