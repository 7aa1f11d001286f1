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
    {.key = "input",
     .value = "[NAME=]FILE",
     .parse = take_word,
     .field = FIELD(inputs),
     .help = "an input, from a .npy file or as numbers; or several, from a .npz file",
     .letter = 'i'},
    {.key = "input:pictures",
     .value = "[NAME=]FILE",
     .parse = take_word,
     .field = FIELD(inputs),
     .help =
         "a .npy or .npz file, numbers, a picture, a folder of pictures, or a .txt list of them",
     .letter = 'i'},
    {.key = "output:pictures",
     .value = "DIR",
     .parse = take_text,
     .field = FIELD(output),
     .help =
         "write each output there, as a .npy file; with --detect, the pictures with their boxes",
     .letter = 'o'},
    {.key = "results:pictures",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(video.results),
     .help = "write the JSON line of each picture there (default: stdout)"},

    {.key = "output:video",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(output),
     .help = "encode the frames, or the model's pictures",
     .letter = 'o'},
    {.key = "shape",
     .value = "[NAME=]1x3x8",
     .parse = take_word,
     .field = FIELD(shapes),
     .help = "the shape of a made-up input; a batch dimension defaults to 1"},
    {.key = "runs",
     .value = "N",
     .parse = take_count,
     .field = FIELD(runs),
     .help = "time N runs (default: as many as fit in two seconds)",
     .most = MANY},
    {.key = "profile",
     .parse = take_switch,
     .field = FIELD(profile),
     .help = "also give the time by operator and by kernel, and the costliest nodes"},
    {.key = "top:profile",
     .value = "N",
     .parse = take_count,
     .field = FIELD(top),
     .help = "list so many of those nodes (default: 15)",
     .most = MANY},
    {.key = "steps",
     .parse = take_switch,
     .field = FIELD(lists_steps),
     .help = "also list every step, in the order of a run"},
    {.key = "trace",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(trace),
     .help = "write a trace that Perfetto opens, with a row for each thread"},
    {.key = "value",
     .value = "NAME",
     .parse = take_word,
     .field = FIELD(values),
     .help = "also give this inner value, by its name in the file"},
    {.key = "expect",
     .value = "[NAME=]FILE|DIR",
     .parse = take_word,
     .field = FIELD(expected),
     .help = "compare with saved outputs or inner values: .npy, .npz, or a folder of .npy"},
    {.key = "tolerance",
     .value = "SHARE",
     .parse = take_fraction,
     .field = FIELD(tolerance),
     .help = "of a value's largest element (default: 0.001; 0.03 where few bits are kept)"},
    {.key = "ranks",
     .value = "N",
     .parse = take_count,
     .field = FIELD(ranks),
     .help = "split the rows among N processes on this machine",
     .most = MOST_RANKS},
    {.key = "batch-size",
     .value = "N",
     .parse = take_count,
     .field = FIELD(batch_size),
     .help = "in one run (default: 32 rows, or what the model fixes; 16 pictures on a GPU)",
     .most = MANY},

    {.key = "model",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(model),
     .help = "run this model on each frame"},
    {.key = "results",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(video.results),
     .help = "write a JSON line for each frame (default: stdout, unless there is -o)"},
    {.key = "preprocess",
     .value = "NAME",
     .parse = take_text,
     .field = FIELD(image.preprocess),
     .help =
         "unit (0 to 1; the default), signed, raw, imagenet, clip, yolo, yolox, detr or rt-detr"},
    {.key = "fit",
     .value = "stretch|crop|letterbox|letterbox-top-left",
     .parse = take_choice,
     .field = FIELD(image.fit),
     .help = "how a picture gets the model's size"},
    {.key = "input-size",
     .value = "WxH",
     .parse = take_size,
     .field = FIELD(image.size),
     .help = "for a model that does not fix it"},
    {.key = "shorter-side",
     .value = "N",
     .parse = take_count,
     .field = FIELD(image.shorter_side),
     .help = "resize to this, keeping the shape; then crop, if the size is fixed",
     .most = LARGEST_SIDE},
    {.key = "longer-side",
     .value = "N",
     .parse = take_count,
     .field = FIELD(image.longer_side),
     .help = "the same; or a limit, with --shorter-side",
     .most = LARGEST_SIDE},
    {.key = "side-multiple",
     .value = "N",
     .parse = take_count,
     .field = FIELD(image.side_multiple),
     .help = "round both sides up to a multiple of N",
     .most = LARGEST_SIDE},
    {.key = "antialias",
     .value = "off|on",
     .parse = take_choice,
     .field = FIELD(image.antialias),
     .help = "shrink as OpenCV does, or as Pillow (default: on, but for a YOLO with --detect)"},
    {.key = "mean",
     .value = "A,B,C",
     .parse = take_channels,
     .field = FIELD(image.mean),
     .help = "subtract it from pixels of 0 to 1"},
    {.key = "deviation",
     .value = "A,B,C",
     .parse = take_channels,
     .field = FIELD(image.deviation),
     .help = "and divide by this"},
    {.key = "bgr",
     .parse = take_switch,
     .field = FIELD(image.bgr),
     .help = "the model's channels are blue, green, red"},
    {.key = "labels",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(labels),
     .help = "the names of the classes, one a line; with --detect, also a config.json"},
    {.key = "top",
     .value = "N",
     .parse = take_count,
     .field = FIELD(top),
     .help = "give the N best classes (default, with --labels: 5) or boxes (300)",
     .most = MANY},
    {.key = "detect",
     .parse = take_switch,
     .field = FIELD(detection.is_wanted),
     .help = "give a detector's boxes in the picture's pixels, and with -o draw them"},
    {.key = "confidence",
     .value = "SCORE",
     .parse = take_fraction,
     .field = FIELD(detection.confidence),
     .help = "the least that a box needs (default: 0.25 for YOLO, and otherwise 0.5)"},
    {.key = "iou",
     .value = "PART",
     .parse = take_fraction,
     .field = FIELD(detection.iou),
     .help = "drop a box that overlaps a better one by more (default: by the form)"},
    {.key = "form",
     .value = "NAME",
     .parse = take_text,
     .field = FIELD(detection.form),
     .help = "of the detector's outputs, such as yolov8 or detr (default: as they show)"},
    {.key = "draw",
     .parse = take_switch,
     .field = FIELD(video.draw),
     .help = "draw the best labels on the video"},
    {.key = "font",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(video.font),
     .help = "for what is drawn (default: the system's sans serif)"},
    {.key = "size",
     .value = "WxH",
     .parse = take_size,
     .field = FIELD(video.size),
     .help = "of the output"},
    {.key = "codec",
     .value = "NAME",
     .parse = take_text,
     .field = FIELD(video.codec),
     .help = "a codec, as h264, or an encoder, as h264_nvenc (default: by the suffix)"},
    {.key = "codec-options",
     .value = "LIST",
     .parse = take_text,
     .field = FIELD(video.codec_options),
     .help = "the encoder's, as crf=20:preset=fast"},
    {.key = "hwaccel",
     .value = "NAME",
     .parse = take_text,
     .field = FIELD(video.hwaccel),
     .help = "none (the default), auto, or a device type such as cuda or vaapi"},
    {.key = "hwaccel-decode",
     .value = "NAME",
     .parse = take_text,
     .field = FIELD(video.hwaccel_decode),
     .help = "the same, for the decoder alone"},
    {.key = "hwaccel-encode",
     .value = "NAME",
     .parse = take_text,
     .field = FIELD(video.hwaccel_encode),
     .help = "the same, for the encoder alone"},
    {.key = "no-audio",
     .parse = take_switch,
     .field = FIELD(video.no_audio),
     .help = "leave the sound out"},
    {.key = "timeout:video",
     .value = "SECONDS|none",
     .parse = take_timeout,
     .field = FIELD(video.timeout),
     .help = "reconnect to a stream that is silent this long (default: 10)"},
    {.key = "reconnects",
     .value = "N",
     .parse = take_count,
     .field = FIELD(video.reconnects),
     .help = "give up after N attempts in a row (default: 5)",
     .most = -MANY},
    {.key = "ca-file",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(video.ca_file),
     .help = "trust the authorities in this PEM file (default: the system's)"},
    {.key = "insecure",
     .parse = take_switch,
     .field = FIELD(video.insecure),
     .help = "check no server's certificate"},

    {.key = "host",
     .value = "ADDRESS",
     .parse = take_text,
     .field = FIELD(serve.host),
     .help = "listen there (default: 127.0.0.1)"},
    {.key = "port",
     .value = "N",
     .parse = take_count,
     .field = FIELD(serve.port),
     .help = "default: 8000; 0 takes any that is free",
     .most = -UINT16_MAX},
    {.key = "grpc-port",
     .value = "N",
     .parse = take_count,
     .field = FIELD(serve.grpc_port),
     .help = "also serve gRPC, on this port",
     .most = -UINT16_MAX},
    {.key = "tls-cert",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(serve.tls_certificate),
     .help = "use TLS on both ports, with this PEM certificate and its chain"},
    {.key = "tls-key",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(serve.tls_key),
     .help = "the certificate's PEM key"},
    {.key = "tls-client-ca",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(serve.tls_client_authorities),
     .help = "require clients' certificates, from the authorities in this PEM file"},
    {.key = "token-file",
     .value = "FILE",
     .parse = take_text,
     .field = FIELD(token_file),
     .help = "require this bearer token (default: FERRULE_TOKEN, if it is set)"},
    {.key = "allow-load",
     .parse = take_switch,
     .field = FIELD(serve.allow_load),
     .help = "answer the routes that load and unload"},
    {.key = "strict-readiness",
     .parse = take_switch,
     .field = FIELD(serve.needs_every_model),
     .help = "be ready only while every model is"},
    {.key = "poll",
     .value = "SECONDS",
     .parse = take_seconds,
     .field = FIELD(serve.poll),
     .help = "between looks at the files (default: 1)"},
    {.key = "workers",
     .value = "N",
     .parse = take_count,
     .field = FIELD(serve.workers),
     .help = "requests that run at once (default: the threads; up to 4 on a GPU)",
     .most = 1024},
    {.key = "queue",
     .value = "N",
     .parse = take_count,
     .field = FIELD(serve.queue),
     .help = "requests that may wait (default: 256)",
     .most = MANY},
    {.key = "max-batch",
     .value = "N",
     .parse = take_count,
     .field = FIELD(serve.max_batch),
     .help = "join requests of equal shape, up to N rows",
     .most = MANY},
    {.key = "batch-wait",
     .value = "SECONDS",
     .parse = take_seconds,
     .field = FIELD(serve.batch_wait),
     .help = "wait this long for a batch to fill (default: only where that is seen to pay)"},
    {.key = "timeout",
     .value = "SECONDS|none",
     .parse = take_timeout,
     .field = FIELD(serve.timeout),
     .help = "every request's deadline (default: 60)"},
    {.key = "idle-timeout",
     .value = "SECONDS",
     .parse = take_seconds,
     .field = FIELD(serve.idle_timeout),
     .help = "close idle and slow connections (default: 30)"},
    {.key = "max-body",
     .value = "MiB",
     .parse = take_count,
     .field = FIELD(serve.max_body_mebibytes),
     .help = "of a request (default: 64)",
     .most = 1 << 16},
    {.key = "max-buffered",
     .value = "MiB",
     .parse = take_count,
     .field = FIELD(serve.max_buffered_mebibytes),
     .help = "for all requests and unread replies (default: 32 bodies, and 256 or more)",
     .most = 1 << 30},
    {.key = "max-connections",
     .value = "N",
     .parse = take_count,
     .field = FIELD(serve.max_connections),
     .help = "default: 1024",
     .most = MANY},
    {.key = "max-sequences",
     .value = "N",
     .parse = take_count,
     .field = FIELD(serve.max_sequences),
     .help = "default: 1024",
     .most = MANY},
    {.key = "max-sequence-memory",
     .value = "MiB",
     .parse = take_count,
     .field = FIELD(serve.sequence_mebibytes),
     .help = "for the states of all sequences (default: 1024)",
     .most = 1 << 30},
    {.key = "access-log",
     .parse = take_switch,
     .field = FIELD(serve.logs_access),
     .help = "log every request, and not only those that fail"},
    {.key = "log-format",
     .value = "text|json",
     .parse = take_choice,
     .field = FIELD(log_format),
     .help = "of the log's lines"},
    {.key = "grace",
     .value = "SECONDS",
     .parse = take_seconds,
     .field = FIELD(serve.grace),
     .help = "after SIGTERM, serve on while unready for this long"},

    {.key = "device",
     .value = "NAME",
     .parse = take_text,
     .field = FIELD(device),
     .help = "cpu (the default), cuda, cuda:N or auto"},
    {.key = "threads",
     .value = "N",
     .parse = take_count,
     .field = FIELD(threads),
     .help = "CPU threads (default: FERRULE_THREADS, or all that are usable)",
     .most = 1024},
    {.key = "precision",
     .value = "fp32|tf32|fp16|bf16",
     .parse = take_choice,
     .field = FIELD(precision),
     .help = "tf32 and fp16 are a GPU's (default: fp32)"},
    {.key = "memory-limit",
     .value = "MiB",
     .parse = take_count,
     .field = FIELD(memory_limit),
     .help = "for the models and their runs",
     .most = 1 << 30},
    {.key = "reference",
     .parse = take_switch,
     .field = FIELD(reference),
     .help = "run every node as written, on the slow reference kernels"},
    {.key = "operators",
     .value = "LIBRARY",
     .parse = take_word,
     .field = FIELD(operator_libraries),
     .help = "a shared library with operators of your own"},
    {.key = "json", .parse = take_switch, .field = FIELD(json), .help = "report in JSON"},
    {.key = "help",
     .parse = take_switch,
     .field = FIELD(help),
     .help = "print this",
     .letter = 'h'},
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
