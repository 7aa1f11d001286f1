/* The options, and their help. */
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/pictures.h"

struct option_row;
typedef int parser(const struct option_row *row, const char *text, void *field);

static parser take_text, take_word, take_switch, take_count, take_seconds, take_timeout, take_size,
    take_choice, take_fraction, take_channels;

#define FIELD(name) offsetof(struct arguments, name)

enum {
    MANY = 10000000,
    LARGEST_SIDE = 1 << 15,
    FIRST_LONG_OPTION = 256
};

/* A key is the option's name; or that, a colon and a mark, where commands differ in its help. */
static const struct option_row {
    const char *key;
    const char *value; /* NULL for a switch. For a choice, its words */
    parser *parse;
    size_t field;
    const char *help;
    int64_t most;
    char letter;
} rows[] = {
    {"input", "[NAME=]FILE", take_word, FIELD(inputs),
     "an input, from a .npy file or as numbers; or several, from a .npz file", .letter = 'i'},
    {"input:pictures", "[NAME=]FILE", take_word, FIELD(inputs),
     "a .npy or .npz file, numbers, a picture, a folder of pictures, or a .txt list of them",
     .letter = 'i'},
    {"output:pictures", "DIR", take_text, FIELD(output),
     "write each output there, as a .npy file; with --detect, the pictures with their boxes",
     .letter = 'o'},
    {"results:pictures", "FILE", take_text, FIELD(video.results),
     "write the JSON line of each picture there (default: stdout)"},

    {"output:video", "FILE", take_text, FIELD(output), "encode the frames, or the model's pictures",
     .letter = 'o'},
    {"shape", "[NAME=]1x3x8", take_word, FIELD(shapes),
     "the shape of a made-up input; a batch dimension defaults to 1"},
    {"runs", "N", take_count, FIELD(runs), "time N runs (default: as many as fit in two seconds)",
     MANY},
    {"profile", NULL, take_switch, FIELD(profile),
     "also give the time by operator and by kernel, and the costliest nodes"},
    {"top:profile", "N", take_count, FIELD(top), "list so many of those nodes (default: 15)", MANY},
    {"steps", NULL, take_switch, FIELD(lists_steps), "also list every step, in the order of a run"},
    {"trace", "FILE", take_text, FIELD(trace),
     "write a trace that Perfetto opens, with a row for each thread"},
    {"value", "NAME", take_word, FIELD(values),
     "also give this inner value, by its name in the file"},
    {"expect", "[NAME=]FILE|DIR", take_word, FIELD(expected),
     "compare with saved outputs or inner values: .npy, .npz, or a folder of .npy"},
    {"tolerance", "SHARE", take_fraction, FIELD(tolerance),
     "of a value's largest element (default: 0.001; 0.03 where few bits are kept)"},
    {"ranks", "N", take_count, FIELD(ranks), "split the rows among N processes on this machine",
     MOST_RANKS},
    {"batch-size", "N", take_count, FIELD(batch_size),
     "in one run (default: 32 rows, or what the model fixes; 16 pictures on a GPU)", MANY},

    {"model", "FILE", take_text, FIELD(model), "run this model on each frame"},
    {"results", "FILE", take_text, FIELD(video.results),
     "write a JSON line for each frame (default: stdout, unless there is -o)"},
    {"preprocess", "NAME", take_text, FIELD(image.preprocess),
     "unit (0 to 1; the default), signed, raw, imagenet, clip, yolo, yolox, detr or rt-detr"},
    {"fit", "stretch|crop|letterbox|letterbox-top-left", take_choice, FIELD(image.fit),
     "how a picture gets the model's size"},
    {"input-size", "WxH", take_size, FIELD(image.size), "for a model that does not fix it"},
    {"shorter-side", "N", take_count, FIELD(image.shorter_side),
     "resize to this, keeping the shape; then crop, if the size is fixed", LARGEST_SIDE},
    {"longer-side", "N", take_count, FIELD(image.longer_side),
     "the same; or a limit, with --shorter-side", LARGEST_SIDE},
    {"side-multiple", "N", take_count, FIELD(image.side_multiple),
     "round both sides up to a multiple of N", LARGEST_SIDE},
    {"antialias", "off|on", take_choice, FIELD(image.antialias),
     "shrink as OpenCV does, or as Pillow (default: on, but for a YOLO with --detect)"},
    {"mean", "A,B,C", take_channels, FIELD(image.mean),
     "subtract it from pixels of 0 to 1; or of 0 to 255, if a number is above 1"},
    {"deviation", "A,B,C", take_channels, FIELD(image.deviation), "and divide by this"},
    {"bgr", NULL, take_switch, FIELD(image.bgr), "the model's channels are blue, green, red"},
    {"labels", "FILE", take_text, FIELD(labels),
     "the names of the classes, one a line; with --detect, also a config.json"},
    {"top", "N", take_count, FIELD(top),
     "give the N best classes (default, with --labels: 5) or boxes (300)", MANY},
    {"detect", NULL, take_switch, FIELD(detection.is_wanted),
     "give a detector's boxes in the picture's pixels, and with -o draw them"},
    {"confidence", "SCORE", take_fraction, FIELD(detection.confidence),
     "the least that a box needs (default: 0.25 for YOLO, and otherwise 0.5)"},
    {"iou", "PART", take_fraction, FIELD(detection.iou),
     "drop a box that overlaps a better one by more (default: by the form)"},
    {"form", "NAME", take_text, FIELD(detection.form),
     "of the detector's outputs, such as yolov8 or detr (default: as they show)"},
    {"draw", NULL, take_switch, FIELD(video.draw), "draw the best labels on the video"},
    {"font", "FILE", take_text, FIELD(video.font),
     "for what is drawn (default: the system's sans serif)"},
    {"size", "WxH", take_size, FIELD(video.size), "of the output"},
    {"codec", "NAME", take_text, FIELD(video.codec),
     "a codec, as h264, or an encoder, as h264_nvenc (default: by the suffix)"},
    {"codec-options", "LIST", take_text, FIELD(video.codec_options),
     "the encoder's, as crf=20:preset=fast"},
    {"hwaccel", "NAME", take_text, FIELD(video.hwaccel),
     "none (the default), auto, or a device type such as cuda or vaapi"},
    {"hwaccel-decode", "NAME", take_text, FIELD(video.hwaccel_decode),
     "the same, for the decoder alone"},
    {"hwaccel-encode", "NAME", take_text, FIELD(video.hwaccel_encode),
     "the same, for the encoder alone"},
    {"no-audio", NULL, take_switch, FIELD(video.no_audio), "leave the sound out"},
    {"timeout:video", "SECONDS|none", take_timeout, FIELD(video.timeout),
     "reconnect to a stream that is silent this long (default: 10)"},
    {"reconnects", "N", take_count, FIELD(video.reconnects),
     "give up after N attempts in a row (default: 5)", -MANY},
    {"ca-file", "FILE", take_text, FIELD(video.ca_file),
     "trust the authorities in this PEM file (default: the system's)"},
    {"insecure", NULL, take_switch, FIELD(video.insecure), "check no server's certificate"},

    {"host", "ADDRESS", take_text, FIELD(serve.host), "listen there (default: 127.0.0.1)"},
    {"port", "N", take_count, FIELD(serve.port), "default: 8000; 0 takes any that is free",
     -UINT16_MAX},
    {"grpc-port", "N", take_count, FIELD(serve.grpc_port), "also serve gRPC, on this port",
     -UINT16_MAX},
    {"tls-cert", "FILE", take_text, FIELD(serve.tls_certificate),
     "use TLS on both ports, with this PEM certificate and its chain"},
    {"tls-key", "FILE", take_text, FIELD(serve.tls_key), "the certificate's PEM key"},
    {"tls-client-ca", "FILE", take_text, FIELD(serve.tls_client_authorities),
     "require clients' certificates, from the authorities in this PEM file"},
    {"token-file", "FILE", take_text, FIELD(token_file),
     "require this bearer token (default: FERRULE_TOKEN, if it is set)"},
    {"allow-load", NULL, take_switch, FIELD(serve.allow_load),
     "answer the routes that load and unload"},
    {"strict-readiness", NULL, take_switch, FIELD(serve.needs_every_model),
     "be ready only while every model is"},
    {"poll", "SECONDS", take_seconds, FIELD(serve.poll), "between looks at the files (default: 1)"},
    {"workers", "N", take_count, FIELD(serve.workers),
     "requests that run at once (default: the threads; up to 4 on a GPU)", 1024},
    {"queue", "N", take_count, FIELD(serve.queue), "requests that may wait (default: 256)", MANY},
    {"max-batch", "N", take_count, FIELD(serve.max_batch),
     "join requests of equal shape, up to N rows", MANY},
    {"batch-wait", "SECONDS", take_seconds, FIELD(serve.batch_wait),
     "wait this long for a batch to fill (default: only where that is seen to pay)"},
    {"timeout", "SECONDS|none", take_timeout, FIELD(serve.timeout),
     "every request's deadline (default: 60)"},
    {"idle-timeout", "SECONDS", take_seconds, FIELD(serve.idle_timeout),
     "close idle and slow connections (default: 30)"},
    {"max-body", "MiB", take_count, FIELD(serve.max_body_mebibytes), "of a request (default: 64)",
     1 << 16},
    {"max-buffered", "MiB", take_count, FIELD(serve.max_buffered_mebibytes),
     "for all requests and unread replies (default: 32 bodies, and 256 or more)", 1 << 30},
    {"max-connections", "N", take_count, FIELD(serve.max_connections), "default: 1024", MANY},
    {"max-sequences", "N", take_count, FIELD(serve.max_sequences), "default: 1024", MANY},
    {"sequence-memory", "MiB", take_count, FIELD(serve.sequence_mebibytes),
     "for the states of all sequences (default: 1024)", 1 << 30},
    {"access-log", NULL, take_switch, FIELD(serve.logs_access),
     "log every request, and not only those that fail"},
    {"log-format", "text|json", take_choice, FIELD(log_format), "of the log's lines"},
    {"grace", "SECONDS", take_seconds, FIELD(serve.grace),
     "after SIGTERM, serve on while unready for this long"},

    {"device", "NAME", take_text, FIELD(device), "cpu (the default), cuda, cuda:N or auto"},
    {"threads", "N", take_count, FIELD(threads),
     "CPU threads (default: FERRULE_THREADS, or all that are usable)", 1024},
    {"precision", "fp32|tf32|fp16|bf16", take_choice, FIELD(precision),
     "tf32 and fp16 are a GPU's (default: fp32)"},
    {"memory-limit", "MiB", take_count, FIELD(memory_limit), "for the models and their runs",
     1 << 30},
    {"reference", NULL, take_switch, FIELD(reference),
     "run every node as written, on the slow reference kernels"},
    {"operators", "LIBRARY", take_word, FIELD(operator_libraries),
     "a shared library with operators of your own"},
    {"json", NULL, take_switch, FIELD(json), "report in JSON"},
    {"help", NULL, take_switch, FIELD(help), "print this", .letter = 'h'},
};

enum {
    ROW_COUNT = sizeof rows / sizeof *rows,
    LONGEST_NAME = 24
};

static int name_length(const struct option_row *row)
{
    return (int)strcspn(row->key, ":");
}

static int refuse(const struct option_row *row, const char *wanted, const char *text)
{
    return misuse("--%.*s takes %s, not \"%s\"", name_length(row), row->key, wanted, text);
}

static int take_text(const struct option_row *row, const char *text, void *field)
{
    *(const char **)field = text;
    return 0;
}

static int take_word(const struct option_row *row, const char *text, void *field)
{
    struct word_list *list = field;

    list->items[list->count++] = text;
    return 0;
}

static int take_switch(const struct option_row *row, const char *text, void *field)
{
    *(bool *)field = true;
    return 0;
}

/* From 1 to `most`; or, if that is negative, from 0 to its size. */
static int take_count(const struct option_row *row, const char *text, void *field)
{
    char *end = NULL, wanted[64];
    const int64_t number = strtoll(text, &end, 10), most = llabs(row->most);

    *(int64_t *)field = number;
    snprintf(wanted, sizeof wanted, "a number from %d to %" PRId64, row->most > 0, most);
    return end == text || *end || number < (row->most > 0) || number > most
               ? refuse(row, wanted, text)
               : 0;
}

static int take_seconds(const struct option_row *row, const char *text, void *field)
{
    char *end = NULL;
    const double seconds = strtod(text, &end);

    /* To the library, 0 is the default. */
    *(double *)field = seconds == 0 ? 1e-9 : seconds;
    return end != text && !*end && seconds >= 0 && seconds <= MANY
               ? 0
               : refuse(row, "a number of seconds", text);
}

static int take_timeout(const struct option_row *row, const char *text, void *field)
{
    *(double *)field = FRL_FOREVER;
    if (strcmp(text, "none") == 0)
        return 0;
    return strtod(text, NULL) > 0 ? take_seconds(row, text, field)
                                  : refuse(row, "a number of seconds above 0, or none", text);
}

static int take_fraction(const struct option_row *row, const char *text, void *field)
{
    char *end = NULL;
    const double number = strtod(text, &end);

    /* To the library, 0 is the default. */
    *(double *)field = number == 0 ? 1e-30 : number;
    return end != text && !*end && number >= 0 && number <= 1
               ? 0
               : refuse(row, "a number from 0 to 1", text);
}

/* Brackets and spaces are allowed, as the numbers are often pasted. */
static int take_channels(const struct option_row *row, const char *text, void *field)
{
    struct channel_numbers *out = field;
    const char *next = text + strspn(text, "[( ");
    int count = 0;

    for (char *end = NULL; count < 3; count++, next = end + strspn(end, ", ")) {
        const float number = strtof(next, &end);

        if (end == next || !isfinite(number))
            break;
        for (int c = count; c < 3; c++)
            out->values[c] = number;
    }
    out->is_given = (count == 1 || count == 3) && !next[strspn(next, "]) ")];
    return out->is_given ? 0 : refuse(row, "one number, or three such as 0.485,0.456,0.406", text);
}

static int take_size(const struct option_row *row, const char *text, void *field)
{
    static const char *const separators[] = {"x", "X", "*", ":", ",", "\u00D7"};
    struct size *size = field;
    char *end = NULL;

    *size = (struct size){strtoll(text, &end, 10)};
    end += strspn(end, " ");
    for (size_t i = 0; i < sizeof separators / sizeof *separators && !size->height; i++) {
        if (strncmp(end, separators[i], strlen(separators[i])) == 0)
            size->height = strtoll(end + strlen(separators[i]), &end, 10);
    }
    return size->width > 0 && size->height > 0 && !*end
               ? 0
               : refuse(row, "a size such as 1920x1080", text);
}

/* The position of `word` in a list, or -1. */
static int find_word(const char *list, char separator, const char *word)
{
    for (int position = 0; *list; position++) {
        const size_t length = (size_t)(strchrnul(list, separator) - list);

        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return position;
        list += length + (list[length] != '\0');
    }
    return -1;
}

static int take_choice(const struct option_row *row, const char *text, void *field)
{
    *(int *)field = find_word(row->value, '|', text);
    return *(int *)field >= 0 ? 0 : refuse(row, row->value, text);
}

static bool takes(const struct command *command, const struct option_row *row)
{
    return find_word(command->options, ' ', row->key) >= 0;
}

void print_command_help(const struct command *command)
{
    printf("Usage: ferrule %s %s\n\n%s.\n\nOptions:\n", command->name, command->usage,
           command->summary);
    for (const struct option_row *row = rows; row < rows + ROW_COUNT; row++) {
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
    for (const struct option_row *row = rows; row < rows + ROW_COUNT; row++) {
        if (takes(command, row) &&
            (code == row->letter || code == FIRST_LONG_OPTION + (row - rows)))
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
    struct option options[ROW_COUNT + 1] = {0}, *next = options;
    char names[ROW_COUNT][LONGEST_NAME];

    for (int i = 0; i < ROW_COUNT; i++) {
        snprintf(names[i], LONGEST_NAME, "%.*s", name_length(&rows[i]), rows[i].key);
        if (takes(command, &rows[i]))
            *next++ = (struct option){names[i], rows[i].value != NULL, NULL, FIRST_LONG_OPTION + i};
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
