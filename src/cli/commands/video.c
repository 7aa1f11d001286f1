/* ferrule video. The reader and the writer have their own threads, so this loop overlaps them. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/outputs.h"
#include "cli/pictures.h"
#include "cli/progress.h"
#include "cli/vision/vision.h"

enum {
    EXIT_BY_SIGNAL = 128,
    MOST_DRAWN_LABELS = 5
};

struct pipeline {
    const struct arguments *arguments;
    struct analysis analysis;
    struct lanes lanes;
    frl_video_reader reader;
    frl_video_writer writer;
    frl_video_info opened; /* the reader's */
    bool encodes_outputs;  /* the model makes pictures */
    FILE *results;
    struct progress progress;
    int64_t frames;
};

static volatile sig_atomic_t stop_signal;

static void note_signal(int signal)
{
    stop_signal = signal;
}

static bool was_signalled(void *unused)
{
    return stop_signal != 0;
}

static void pipeline_close(struct pipeline *p)
{
    progress_end(&p->progress);
    lanes_close(&p->lanes);
    if (p->reader.id) {
        video.frl_video_writer_release(p->writer);
        video.frl_video_reader_release(p->reader);
    }
    if (p->results && p->results != stdout)
        fclose(p->results);
    analysis_close(&p->analysis);
}

static int check_usage(const struct arguments *a)
{
    const char *const written[] = {a->output, a->video.results};
    const size_t scheme = strncmp(a->operand, "file://", strlen("file://")) ? 0 : strlen("file://");
    const char *const read[] = {strcmp(a->operand, "-") == 0 ? "/dev/stdin" : a->operand + scheme,
                                a->model, a->labels, a->video.font, a->video.ca_file};

    if (!a->model && !a->output && !a->video.results)
        return misuse("there is nothing to do. Give --model, or -o FILE");
    if (!a->model && (a->video.draw || has_picture_options(a)))
        return misuse("--labels, --top, --draw, --detect and --preprocess need a --model");
    if (!a->output &&
        (a->video.draw || a->video.codec || a->video.codec_options || a->video.size.width))
        return misuse("--size, --codec and --draw are for the output, so they need -o FILE");
    if (a->output && a->video.results &&
        (strcmp(a->output, a->video.results) == 0 || is_same_file(a->output, a->video.results)))
        return misuse("-o and --results name the same file");
    for (size_t i = 0; i < sizeof written / sizeof *written; i++) {
        for (size_t j = 0; written[i] && j < sizeof read / sizeof *read; j++) {
            if (read[j] && is_same_file(written[i], read[j]))
                return fail("%s is an input, and would be overwritten. Choose another name",
                            written[i]);
        }
    }
    return 0;
}

static int open_reader(struct pipeline *p)
{
    const struct arguments *a = p->arguments;
    const frl_video_reader_options options = {
        .size = sizeof options,
        .format = a->model ? &p->analysis.format : NULL,
        .hwaccel = a->video.hwaccel_decode ? a->video.hwaccel_decode : a->video.hwaccel,
        .threads = a->threads,
        .timeout_seconds = a->video.timeout,
        .reconnects = a->video.reconnects < 0    ? 0
                      : a->video.reconnects == 0 ? -1
                                                 : a->video.reconnects,
        .should_stop = was_signalled,
        .no_tensors = !a->model,
        .pictures = a->output != NULL,
        .audio = a->output && !a->video.no_audio,
        .ca_file = a->video.ca_file,
        .insecure = a->video.insecure};

    p->opened.size = sizeof p->opened;
    TRY_FRL(video.frl_video_reader_open(a->operand, &options, &p->reader));
    TRY_FRL(video.frl_video_reader_get_info(p->reader, &p->opened));
    return 0;
}

/* The size of the first output, if that is a picture; else zeros. */
static struct size output_picture_size(const struct pipeline *p, const struct item *item)
{
    const int64_t smallest_side = 8;
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    if (!p->arguments->model || p->analysis.classes.wanted || p->analysis.detector.id ||
        frl_tensor_get_info(item->outputs[0], &info) != FRL_OK ||
        (info.rank != 4 && !(info.rank == 3 && p->analysis.format.no_batch_axis)))
        return (struct size){0};
    const int64_t *dims = info.shape + info.rank - 3;
    const bool is_first = dims[0] == 1 || dims[0] == 3;
    const struct size size = {dims[1 + is_first], dims[is_first]};

    return (is_first || dims[2] == 1 || dims[2] == 3) && size.width >= smallest_side &&
                   size.height >= smallest_side
               ? size
               : (struct size){0};
}

static int open_writer(struct pipeline *p, const struct item *item)
{
    const struct arguments *a = p->arguments;
    const struct size own = output_picture_size(p, item),
                      size = a->video.size.width ? a->video.size : own;
    const frl_video_writer_options options = {
        .size = sizeof options,
        .source = p->reader,
        .codec = a->video.codec,
        .codec_options = a->video.codec_options,
        .hwaccel = a->video.hwaccel_encode ? a->video.hwaccel_encode : a->video.hwaccel,
        .font = a->video.font,
        .format = own.width > 0 ? &p->analysis.format : NULL,
        .width = size.width,
        .height = size.height,
        .threads = a->threads};

    p->encodes_outputs = own.width > 0;
    if (a->model && !p->encodes_outputs && !a->video.draw && !a->detection.is_wanted &&
        !a->video.results)
        return misuse("the model makes no pictures, so its results would be lost. Give --results "
                      "FILE, --draw or --detect");
    TRY_FRL(video.frl_video_writer_create(a->output, &options, &p->writer));
    return 0;
}

/* After the first frame has been run, so that whatever can fail early does so with nothing written.
 * What the reader and the writer have to say is then one notice. */
static int open_outputs(struct pipeline *p, const struct item *item)
{
    const char *path = p->arguments->video.results;
    frl_video_info writing = FRL_SIZED(frl_video_info);

    if (p->arguments->output) {
        TRY(open_writer(p, item));
        TRY_FRL(video.frl_video_writer_get_info(p->writer, &writing));
    }
    if (*p->opened.notice || *writing.notice)
        notice("%s%s%s", p->opened.notice, *p->opened.notice && *writing.notice ? ", and " : "",
               writing.notice);
    if (path || !p->arguments->output)
        TRY(results_open(path, &p->results));
    if (p->results != stdout || !isatty(STDOUT_FILENO))
        p->progress = progress_start("frames", p->opened.frame_count);
    return 0;
}

static void write_caption(const struct classes *classes, char *text, size_t capacity)
{
    for (size_t i = 0, length = 0; i < classes->count && i < MOST_DRAWN_LABELS;
         i++, length = strlen(text)) {
        const struct class_score *class = &classes->best[i];
        char number[32];

        snprintf(number, sizeof number, "class %zu", class->index);
        snprintf(text + length, capacity - length, "%s%.2f %s", i ? "\n" : "", class->score,
                 class->label ? class->label : number);
    }
}

static int take_frame(void *context, struct item *item)
{
    struct pipeline *p = context;
    const frl_video_frame *frame = &item->frame;
    frl_video_frame shown = *frame;
    char caption[4096] = "";

    if (*item->error)
        return fail("frame %" PRId64 ": %s", frame->index, item->error);
    if (p->analysis.classes.wanted)
        TRY(classes_rank(&p->analysis.classes, item->outputs[0]));
    if (p->frames++ == 0)
        TRY(open_outputs(p, item));
    if (p->results) {
        fprintf(p->results, "{\"frame\":%" PRId64 ",\"time\":%.6f", frame->index, frame->time);
        TRY(results_write(p->results, &p->analysis, item));
        TRY(results_end_line(p->results));
    }
    if (p->arguments->video.draw)
        write_caption(&p->analysis.classes, caption, sizeof caption);
    if (p->encodes_outputs)
        shown = (frl_video_frame){sizeof shown, .time = frame->time, .tensor = item->outputs[0]};
    if (p->writer.id)
        TRY_FRL(video.frl_video_writer_write(p->writer, &shown, caption));
    progress_show(&p->progress, p->frames);
    return 0;
}

/* A file's frames may wait for later ones. A live input's must not. */
static int open_lanes(struct pipeline *p)
{
    struct lane_plan plan = {1, 1, true, p, .deliver = take_frame};

    if (p->arguments->model && is_regular_file(p->arguments->operand) && p->opened.frame_count != 1)
        TRY(lanes_plan(&p->analysis, p->opened.width * p->opened.height, &plan));
    return lanes_open(&p->lanes, &p->analysis, &plan);
}

/* `*input_failed` tells a failure of the input, after which the frames so far are worth keeping. */
static int take_frames(struct pipeline *p, bool *input_failed)
{
    while (!stop_signal) {
        frl_video_frame frame = FRL_SIZED(frl_video_frame);
        const frl_status status = video.frl_video_reader_read(p->reader, &frame);

        *input_failed = status != FRL_OK && status != FRL_CANCELLED;
        if (*input_failed)
            notice("%s", frl_last_error());
        if (status != FRL_OK || frame.index < 0)
            break;
        TRY(lanes_add(&p->lanes, &frame, NULL));
    }
    return lanes_drain(&p->lanes);
}

static void print_report(const struct pipeline *p)
{
    frl_video_info sides[2] = {FRL_SIZED(frl_video_info), FRL_SIZED(frl_video_info)};

    video.frl_video_reader_get_info(p->reader, &sides[0]);
    video.frl_video_writer_get_info(p->writer, &sides[1]);
    printf("{\"frame_count\":%" PRId64 ",\"damaged\":%s,\"reconnects\":%" PRId64, p->frames,
           sides[0].damaged ? "true" : "false", sides[0].reconnects);
    for (int i = 0; i < 1 + (p->writer.id != 0); i++) {
        print_json_field(i ? ",\"encoder\":{\"name\":" : ",\"decoder\":{\"name\":", sides[i].codec);
        print_json_field(",\"hwaccel\":", sides[i].hwaccel);
        printf(",\"width\":%" PRId64 ",\"height\":%" PRId64 "}", sides[i].width, sides[i].height);
    }
    puts("}");
}

int command_video(const struct arguments *arguments)
{
    __attribute__((cleanup(pipeline_close))) struct pipeline p = {arguments};
    /* A second signal ends the process, which leaves no file. */
    const struct sigaction once = {.sa_handler = note_signal,
                                   .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    bool input_failed = false;

    TRY(check_usage(arguments));
    TRY_FRL(video_load());
    if (arguments->model)
        TRY(analysis_open(arguments, &p.analysis));
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    const int status = open_reader(&p);

    if (status != 0)
        return stop_signal ? EXIT_BY_SIGNAL + stop_signal : status;
    TRY(open_lanes(&p));
    TRY(take_frames(&p, &input_failed));
    progress_end(&p.progress);
    if (p.writer.id && (!input_failed || !is_regular_file(arguments->output)))
        TRY_FRL(video.frl_video_writer_finish(p.writer));
    if (stop_signal)
        notice("stopped after %" PRId64 " frames, which are kept", p.frames);
    if (arguments->json && p.results != stdout)
        print_report(&p);
    return stop_signal ? EXIT_BY_SIGNAL + stop_signal : input_failed;
}
