/* Parsing a command line, and printing its help. */
#include "cli/arguments.h"

#include <getopt.h>

#include "cli/options.h"
#include "cli/pictures.h"

enum {
    FIRST_LONG_OPTION = 256,
    LONGEST_NAME = 24
};

static bool takes(const struct command *command, const struct option_row *row)
{
    return find_word(command->options, ' ', row->key) >= 0;
}

void print_command_help(const struct command *command)
{
    printf("Usage: ferrule %s %s\n\n%s.\n\nOptions:\n", command->name, command->usage,
           command->summary);
    for (const struct option_row *row = option_rows; row->key; row++) {
        char spelling[80];

        if (!takes(command, row))
            continue;
        snprintf(spelling, sizeof spelling, "-%c, --%.*s %s", row->letter ? row->letter : ' ',
                 name_length(row), row->key, row->value ? row->value : "");
        if (!row->letter)
            memset(spelling, ' ', 3);
        printf("  %-35s %s\n", spelling, row->help);
    }
}

static int take_operand(const struct command *command, const char *word, struct arguments *out)
{
    /* As a shell spells out a pattern after -i. */
    if (out->operand && find_word(command->options, ' ', "input:pictures") >= 0 &&
        looks_like_picture(word))
        return take_word(NULL, word, &out->inputs);
    if (!command->operand || out->operand)
        return misuse("unexpected argument \"%s\". See `ferrule %s --help`", word, command->name);
    out->operand = word;
    if (strcmp(command->operand, "model") == 0)
        out->model = word;
    return 0;
}

/* `code` is what getopt_long gave. */
static const struct option_row *find_row(const struct command *command, int code)
{
    for (const struct option_row *row = option_rows; row->key; row++) {
        if (takes(command, row) &&
            (code == row->letter || code == FIRST_LONG_OPTION + (row - option_rows)))
            return row;
    }
    return NULL;
}

/* getopt_long takes any unique beginning of a name, which a new option would make ambiguous. */
static bool is_abbreviated(const struct option_row *row, const char *word)
{
    return strncmp(word, "--", 2) == 0 && (int)strcspn(word + 2, "=") != name_length(row);
}

int arguments_parse(const struct command *command, int count, char **words, struct arguments *out)
{
    struct option options[MOST_OPTIONS] = {0}, *next = options;
    char names[MOST_OPTIONS][LONGEST_NAME];

    for (int i = 0; option_rows[i].key; i++) {
        snprintf(names[i], LONGEST_NAME, "%.*s", name_length(&option_rows[i]), option_rows[i].key);
        if (takes(command, &option_rows[i]))
            *next++ = (struct option){names[i], option_rows[i].value != NULL, NULL,
                                      FIRST_LONG_OPTION + i};
    }
    for (int at = optind, code = 0;
         (code = getopt_long(count, words, "-:i:o:h", options, NULL)) != -1; at = optind) {
        const struct option_row *row = find_row(command, code);

        if (code == ':')
            return misuse("%s needs a value", words[at]);
        if (code != 1 && (!row || is_abbreviated(row, words[at])))
            return misuse("%s has no option %s. See `ferrule %s --help`", command->name, words[at],
                          command->name);
        TRY(row ? row->parse(row, optarg, (char *)out + row->field)
                : take_operand(command, optarg, out));
    }
    for (; optind < count; optind++)
        TRY(take_operand(command, words[optind], out));
    if (command->operand && !out->operand && !out->help)
        return misuse("no %s was given. Usage: ferrule %s %s", command->operand, command->name,
                      command->usage);
    if (!out->detection.is_wanted &&
        (out->detection.form || out->detection.confidence > 0 || out->detection.iou > 0))
        return misuse("--confidence, --iou and --form need --detect");
    return 0;
}
