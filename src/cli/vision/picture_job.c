/* ferrule run and ferrule batch, on a folder or a list of pictures, or with --detect. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/outputs.h"
#include "cli/pictures.h"
#include "cli/progress.h"
#include "cli/vision/picture_job.h"
#include "cli/vision/vision.h"

enum {
    /* On a CPU, a picture for each core is as fast as any batch, and stays in the cache. */
    GPU_BATCH = 16,
    MOST_GPU_LANES = 4
};

struct job {
    const struct arguments *arguments;
    struct analysis analysis;
    struct picture_files files;
    struct lanes lanes;
    bool names_output_file; /* -o is the one picture's, and no folder */
    FILE *results;          /* NULL if they are printed for people */
    struct progress progress;
    int64_t done, failed;
};

static void job_close(struct job *job)
{
    progress_end(&job->progress);
    lanes_close(&job->lanes);
    if (job->results && job->results != stdout)
        fclose(job->results);
    region_free(&job->files.region);
    analysis_close(&job->analysis);
}

static frl_status load(const void *context, struct item *item)
{
    const struct job *job = context;
    const frl_video_reader_options options = {sizeof options, &job->analysis.format, .threads = 1,
                                              .pictures = job->arguments->output &&
                                                          job->analysis.detector.id};
    frl_video_info info = FRL_SIZED(frl_video_info);
    frl_video_reader reader = {0};

    FRL_TRY(video.frl_video_reader_open(item->file->path, &options, &reader));
    const frl_status status = video.frl_video_reader_read(reader, &item->frame);

    video.frl_video_reader_get_info(reader, &info);
    video.frl_video_reader_release(reader);
    if (info.frame_count > 1)
        notice("%s is a video, and only its first frame is taken. For all, use `ferrule video`",
               item->file->path);
    item->is_damaged = info.damaged;
    return status;
}

/* The picture with its boxes; or, with no detector, the folder of its outputs. */
static frl_status destination(const struct job *job, const struct item *item, char path[PATH_MAX])
{
    const bool is_whole = job->names_output_file;

    FRL_CHECK(snprintf(path, PATH_MAX, "%s%s%s", job->arguments->output, is_whole ? "" : "/",
                       is_whole ? "" : item->file->name) < PATH_MAX,
              FRL_IO_ERROR, "the path of its output is too long");
    FRL_CHECK(!picture_files_include(&job->files, path), FRL_INVALID_ARGUMENT,
              "%s is an input, and would be overwritten. Choose another -o", path);
    return FRL_OK;
}

static frl_status draw(const struct job *job, const struct item *item, const char *path)
{
    const frl_video_writer_options options = {sizeof options, .font = job->arguments->video.font,
                                              .width = item->frame.width,
                                              .height = item->frame.height, .threads = 1};
    frl_video_writer writer = {0};

    FRL_TRY(video.frl_video_writer_create(path, &options, &writer));
    frl_status status = video.frl_video_writer_write(writer, &item->frame, NULL);

    status = status == FRL_OK ? video.frl_video_writer_finish(writer) : status;
    video.frl_video_writer_release(writer);
    return status;
}

static frl_status save_outputs(const struct job *job, const struct item *item, const char *folder)
{
    const struct arguments place = {.output = folder};

    for (size_t i = 0; i < job->analysis.session.info.output_count; i++) {
        char path[PATH_MAX];

        FRL_CHECK(output_path(&job->analysis.session, &place, i, -1, path) == 0, FRL_IO_ERROR,
                  "an output has no path");
        FRL_TRY(frl_tensor_save_npy(item->outputs[i], path));
    }
    return FRL_OK;
}

static frl_status store(const void *context, struct item *item)
{
    const struct job *job = context;
    const bool draws = job->analysis.detector.id;
    char path[PATH_MAX];

    FRL_TRY(destination(job, item, path));
    char *end = draws ? strrchr(path, '/') : path + strlen(path);

    if (end && end > path) {
        FREED char *folder = strndup(path, (size_t)(end - path));

        FRL_CHECK(folder && make_folders(folder) == 0, FRL_IO_ERROR, "%s cannot be written", path);
    }
    return draws ? draw(job, item, path) : save_outputs(job, item, path);
}

static void write_text(FILE *stream, const char *before, const char *text)
{
    char shown[PATH_MAX + ERROR_CAPACITY];

    text_hide_secrets(text, shown, sizeof shown);
    fputs(before, stream);
    write_json_text(stream, shown, strlen(shown));
}

static int write_line(const struct job *job, const struct item *item)
{
    const struct analysis *analysis = &job->analysis;
    char path[PATH_MAX];

    write_text(job->results, "{\"file\":", item->file->path);
    if (item->has_results) {
        fprintf(job->results, ",\"width\":%" PRId64 ",\"height\":%" PRId64 "%s", item->frame.width,
                item->frame.height, item->is_damaged ? ",\"damaged\":true" : "");
        if (analysis->detector.id || analysis->classes.wanted || !job->arguments->output)
            TRY(results_write(job->results, analysis, item));
    }
    if (*item->error)
        write_text(job->results, ",\"error\":", item->error);
    else if (job->arguments->output && destination(job, item, path) == FRL_OK)
        write_text(job->results, ",\"output\":", path);
    return results_end_line(job->results);
}

static int deliver(void *context, struct item *item)
{
    struct job *job = context;

    if (*item->error) {
        /* A reader's error begins with the file. */
        notice("%s%s%s", item->frame.tensor.id ? item->file->path : "",
               item->frame.tensor.id ? ": " : "", item->error);
        job->failed++;
    }
    if (item->has_results && job->analysis.classes.wanted)
        TRY(classes_rank(&job->analysis.classes, item->outputs[0]));
    if (job->results)
        TRY(write_line(job, item));
    else if (item->has_results)
        print_detections(&item->frame);
    progress_show(&job->progress, ++job->done);
    return 0;
}

static int open_lanes(struct job *job)
{
    const int64_t total = (int64_t)job->files.list.count, asked = job->arguments->batch_size;
    struct lane_plan plan = {.batch_size = 1,
                             .context = job,
                             .load = load,
                             .store = job->arguments->output ? store : NULL,
                             .deliver = deliver};
    frl_device_info device = FRL_SIZED(frl_device_info), host = FRL_SIZED(frl_device_info);

    TRY_FRL(frl_device_get_info(job->analysis.session.device, &device));
    TRY_FRL(frl_device_get_info((frl_device){0}, &host));
    TRY(lanes_plan(&job->analysis, INT64_MAX, &plan));
    /* Then one lane decodes while another runs. */
    if (plan.count == 1 && (device.type != FRL_DEVICE_CPU || device.threads > 1))
        plan.count = device.type == FRL_DEVICE_CPU ? 2 : clamp64(host.threads, 2, MOST_GPU_LANES);
    if (analysis_takes_batches(&job->analysis))
        plan.batch_size = min64(asked                           ? asked
                                : device.type == FRL_DEVICE_CPU ? 1
                                                                : GPU_BATCH,
                                total);
    else if (asked > 1)
        notice("the model declares no batch axis that its outputs share, so each run takes one "
               "picture");
    if (ceil_div(total, plan.batch_size) < plan.count) {
        plan.count = ceil_div(total, plan.batch_size);
        plan.shares_cores = true;
    }
    return lanes_open(&job->lanes, &job->analysis, &plan);
}

static int open_outputs(struct job *job, bool may_print)
{
    const struct arguments *a = job->arguments;
    const bool detects = job->analysis.detector.id;

    if (a->output && has_suffix(a->output, "mp4 mkv mov avi webm"))
        return misuse("-o names a video. For that, use `ferrule video INPUT --model MODEL`");
    job->names_output_file = a->output && detects && has_picture_suffix(a->output);
    if (job->names_output_file && job->files.list.count > 1)
        return misuse("-o names one picture, but there are %zu. Give a folder",
                      job->files.list.count);
    if (a->video.results && picture_files_include(&job->files, a->video.results))
        return fail("%s is an input, and would be overwritten. Choose another name",
                    a->video.results);
    if (a->output && a->video.results && strcmp(a->output, a->video.results) == 0)
        return misuse("-o and --results name the same file");
    if (a->output && !job->names_output_file)
        TRY(make_folders(a->output));
    if (may_print && detects && job->files.is_one_file && !a->json && !a->video.results)
        return 0;
    TRY(results_open(a->video.results, &job->results));
    if (job->files.list.count > 1 && (job->results != stdout || !isatty(STDOUT_FILENO)))
        job->progress = progress_start("pictures", (int64_t)job->files.list.count);
    return 0;
}

int run_picture_job(const struct arguments *arguments, bool may_print)
{
    __attribute__((cleanup(job_close))) struct job job = {arguments};

    TRY(analysis_open(arguments, &job.analysis));
    TRY(picture_files_find(arguments, &job.analysis.session, &job.files));
    TRY(open_lanes(&job));
    TRY(open_outputs(&job, may_print));
    for (size_t i = 0; i < job.files.list.count; i++)
        TRY(lanes_add(&job.lanes, NULL, &job.files.list.items[i]));
    TRY(lanes_drain(&job.lanes));
    progress_end(&job.progress);
    if (job.failed > 0 && job.done > 1)
        notice("%" PRId64 " of %" PRId64 " pictures failed", job.failed, job.done);
    if (arguments->json && job.results != stdout)
        printf("{\"picture_count\":%" PRId64 ",\"failed_count\":%" PRId64 "}\n", job.done,
               job.failed);
    return job.failed > 0 || job.files.unreadable_folders > 0;
}
