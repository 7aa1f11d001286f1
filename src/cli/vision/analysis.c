/* Opening a model for pictures, with its detector or its classes. */
#include <string.h>

#include "cli/pictures.h"
#include "cli/vision/vision.h"

enum {
    DEFAULT_DETECTIONS = 300
};

static int open_detector(const struct arguments *arguments, struct analysis *analysis)
{
    const frl_detector_options options = {sizeof options, arguments->detection.form,
                                          arguments->detection.confidence, arguments->detection.iou,
                                          .labels_file = arguments->labels};
    frl_detector_info info = FRL_SIZED(frl_detector_info);
    frl_image_format usual = FRL_SIZED(frl_image_format);

    TRY_FRL(video_load());
    TRY_FRL(video.frl_detector_create(analysis->session.model, &options, &analysis->detector));
    TRY_FRL(video.frl_detector_get_info(analysis->detector, &info));
    TRY_FRL(video.frl_detector_get_format(analysis->detector, &usual));
    analysis->input = info.input;
    analysis->most_detections = arguments->top ? (size_t)arguments->top : DEFAULT_DETECTIONS;
    TRY(adjust_image_format(&analysis->session, arguments, info.input, &usual, &analysis->format));
    if (!names_pixel_values(arguments))
        notice("the model's form is %s, so its pictures are prepared as by --preprocess %s",
               info.form, info.preprocess);
    return 0;
}

int analysis_open(const struct arguments *arguments, struct analysis *analysis)
{
    TRY(session_open(arguments, &analysis->session));
    if (arguments->detection.is_wanted)
        return open_detector(arguments, analysis);
    if (analysis->session.info.input_count != 1)
        return fail("a model for pictures has one input, and %s has %zu. For a detector, use "
                    "--detect",
                    arguments->model, analysis->session.info.input_count);
    TRY(classes_open(arguments, &analysis->classes));
    return choose_image_format(&analysis->session, arguments, 0, &analysis->format);
}

void analysis_close(struct analysis *analysis)
{
    if (analysis->detector.id)
        video.frl_detector_release(analysis->detector);
    classes_close(&analysis->classes);
    session_close(&analysis->session);
}

bool analysis_takes_batches(const struct analysis *analysis)
{
    const frl_value_info input = session_input(&analysis->session, analysis->input);
    bool takes = input.rank == 4 && input.shape[0] < 0 && *input.dim_names[0];

    for (size_t i = 0; takes && i < analysis->session.info.output_count; i++) {
        const frl_value_info output = session_output(&analysis->session, i);

        takes = output.kind == FRL_KIND_DENSE && output.rank > 0 &&
                strcmp(output.dim_names[0], input.dim_names[0]) == 0;
    }
    return takes;
}
