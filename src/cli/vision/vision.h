/* What `video` shares with the commands that take many pictures. */
#ifndef FRL_CLI_VISION_VISION_H
#define FRL_CLI_VISION_VISION_H

#include "cli/classes.h"
#include "cli/session.h"
#include "extension/video_loader.h"

/* ---- analysis.c ---- */

/* A model, and what is asked of it for each picture. All zeros is closed, and has no model. */
struct analysis {
    struct session session;
    struct classes classes;
    frl_detector detector;
    size_t most_detections;
    size_t input; /* that takes the picture */
    frl_image_format format;
};

int analysis_open(const struct arguments *arguments, struct analysis *analysis);
void analysis_close(struct analysis *analysis);

/* Whether the model declares that the rows of its outputs are those of its input. */
bool analysis_takes_batches(const struct analysis *analysis);

/* ---- picture_files.c ---- */

struct picture_file {
    const char *path;
    const char *name; /* under -o. No other has the same */
};

/* All zeros is empty. */
struct picture_files {
    struct region region;
    LIST(struct picture_file) list;
    struct map names, sources;
    size_t passed_over, unreadable_folders;
    bool is_one_file; /* named as such, and not by a folder or a list */
};

int picture_files_find(const struct arguments *arguments, const struct session *session,
                       struct picture_files *files);

/* Whether the command reads that file, under any name. */
bool picture_files_include(const struct picture_files *files, const char *path);

/* ---- lanes.c ---- */

/* A picture on its way through the model. */
struct item {
    const struct picture_file *file; /* NULL in a video */
    frl_video_frame frame;           /* which gets the detections */
    frl_tensor *outputs;
    frl_detection *detections;
    bool is_damaged, has_results;
    char error[ERROR_CAPACITY]; /* empty unless it has failed */
};

struct lane_plan {
    int64_t count, batch_size;
    bool shares_cores;
    void *context;
    /* Optional, and on a lane's thread: before the model, and after it. A failure is the item's. */
    frl_status (*load)(const void *context, struct item *item);
    frl_status (*store)(const void *context, struct item *item);
    /* On the caller's thread, in the order of adding. */
    int (*deliver)(void *context, struct item *item);
};

/* All zeros is closed. */
struct lanes {
    struct lane_plan plan;
    const struct analysis *analysis;
    struct lane *items;
    int64_t count, begun, finished;
};

/* Sets the count and the sharing that suit pictures of so many pixels. */
int lanes_plan(const struct analysis *analysis, int64_t own_pixels, struct lane_plan *plan);

/* With an analysis that is closed, frames just pass through. */
int lanes_open(struct lanes *lanes, const struct analysis *analysis, const struct lane_plan *plan);
void lanes_close(struct lanes *lanes);

/* Takes over the frame, or with NULL leaves that to `load`. Earlier items may be delivered. */
int lanes_add(struct lanes *lanes, const frl_video_frame *frame, const struct picture_file *file);

/* Delivers the rest. */
int lanes_drain(struct lanes *lanes);

/* ---- results.c ---- */

/* Opens --results, where NULL and "-" are stdout. */
int results_open(const char *path, FILE **out);

/* The item's "detections", "top" or "outputs", as a further member of a JSON object. */
int results_write(FILE *stream, const struct analysis *analysis, const struct item *item);

int results_end_line(FILE *stream);

/* As lines for people. */
void print_detections(const frl_video_frame *frame);

#endif
