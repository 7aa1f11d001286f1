/* From an object detector's outputs to boxes in a picture. It is a part of the video library.
 *
 * A detector never changes, and holds no model, so any number of threads may share one. Outputs of
 * no known form give FRL_UNSUPPORTED, with their shapes and the forms that are known.
 */
#ifndef FERRULE_DETECTOR_H
#define FERRULE_DETECTOR_H

#include <ferrule/predictor.h>
#include <ferrule/video.h>

typedef struct frl_detector {
    uint64_t id;
} frl_detector;

typedef struct frl_detector_options {
    size_t size;
    /* "yolov5", "yolov8", "yolox", "end-to-end", "yolov7-nms", "paddle", "ssd", "detr", "rt-detr"
     * or "boxes". NULL: the outputs tell. */
    const char *form;
    double confidence; /* the least score that is kept, up to 1. 0: the form's usual one */
    /* Of two boxes of a class whose intersection is more than this part of their union, the worse
     * is dropped; so 1 drops none. 0: the form's usual one. */
    double iou;
    /* The names of the classes: a list; or a file with one a line, or a config.json that has
     * `id2label`. With neither, those in the model's `names` metadata. */
    const char *const *labels;
    size_t label_count;
    const char *labels_file;
} frl_detector_options;

/* Runs the model once, on a blank picture, to learn the form of its outputs. */
FRL_API frl_status frl_detector_create(frl_model model, const frl_detector_options *options,
                                       frl_detector *out);

FRL_API frl_status frl_detector_release(frl_detector detector);

/* The strings are good until the detector is released. */
typedef struct frl_detector_info {
    size_t size;
    size_t input; /* the model's input that takes the picture */
    const char *form;
    const char *preprocess; /* the name of the format that frl_detector_get_format starts from */
    double confidence, iou;
} frl_detector_info;

FRL_API frl_status frl_detector_get_info(frl_detector detector, frl_detector_info *out);

/* How detectors of this form usually want their pictures, fitted to the model. */
FRL_API frl_status frl_detector_get_format(frl_detector detector, frl_image_format *out);

/* Runs a predictor of the model on the frame's tensor, and writes up to `capacity` detections, the
 * best first. Their labels are good until the detector is released. */
FRL_API frl_status frl_detector_run(frl_detector detector, frl_predictor predictor,
                                    const frl_video_frame *frame, frl_detection *detections,
                                    size_t capacity, size_t *count);

/* The halves of frl_detector_run, for a caller who runs the model, as in a batch.
 *
 * This one sets all of the model's inputs to new handles, each the caller's to release. One shares
 * the memory of `pixels`, and outlives that handle. The rest tell the pictures' size or mask. */
FRL_API frl_status frl_detector_make_inputs(frl_detector detector, frl_tensor pixels,
                                            frl_tensor *inputs, size_t input_count);

/* `outputs` are all of the model's, for this frame alone. A frame that has only a tensor gets boxes
 * in that tensor's pixels. */
FRL_API frl_status frl_detector_decode(frl_detector detector, const frl_video_frame *frame,
                                       const frl_tensor *outputs, size_t output_count,
                                       frl_detection *detections, size_t capacity, size_t *count);

#endif
