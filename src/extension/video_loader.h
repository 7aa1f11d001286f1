/* The video library as a table of its functions, for front ends that load it on demand. */
#ifndef FRL_EXTENSION_VIDEO_LOADER_H
#define FRL_EXTENSION_VIDEO_LOADER_H

#include <ferrule/detector.h>

/* clang-format off */
#define VIDEO_FUNCTIONS(ROW) \
    ROW(frl_image_format_named) ROW(frl_image_format_for_model) ROW(frl_image_load) \
    ROW(frl_video_reader_open) ROW(frl_video_reader_release) ROW(frl_video_reader_get_info) \
    ROW(frl_video_reader_read) ROW(frl_video_picture_release) ROW(frl_video_writer_create) \
    ROW(frl_video_writer_write) ROW(frl_video_writer_finish) ROW(frl_video_writer_get_info) \
    ROW(frl_video_writer_release) ROW(frl_video_list_codecs) ROW(frl_detector_create) \
    ROW(frl_detector_release) ROW(frl_detector_get_info) ROW(frl_detector_get_format) \
    ROW(frl_detector_make_inputs) ROW(frl_detector_decode) ROW(frl_video_frame_from_tensor)
/* clang-format on */

#define VIDEO_FIELD(name) __typeof__(name) *name; /* NOLINT: a declarator */

/* Set once video_load has succeeded. */
extern struct video_functions {
    VIDEO_FUNCTIONS(VIDEO_FIELD)
} video;

/* One thread at a time. */
frl_status video_load(void);

#endif
