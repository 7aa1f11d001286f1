/* Telling images from other files, and choosing their preprocessing. */
#ifndef FRL_CLI_PICTURES_H
#define FRL_CLI_PICTURES_H

#include "cli/session.h"
#include "extension/video_loader.h"

/* `suffixes` are parted by spaces, and have no dot. Their case does not count. */
bool has_suffix(const char *path, const char *suffixes);
bool has_picture_suffix(const char *path);
bool is_npy_file(const char *path);

/* By its suffix or its first bytes. */
bool looks_like_picture(const char *path);

/* For a file that the user has named. With --preprocess, that is whatever is not a .npy file. */
bool is_picture_file(const struct arguments *arguments, const char *path);

bool names_pixel_values(const struct arguments *arguments);
bool has_picture_options(const struct arguments *arguments);

/* Applies the arguments to a detector's usual format, or with NULL to the default one. It also
 * loads the video library. */
int adjust_image_format(const struct session *session, const struct arguments *arguments,
                        size_t input, const frl_image_format *detectors, frl_image_format *out);

/* The same for a model that is no detector, with a notice of what has been assumed. */
int choose_image_format(const struct session *session, const struct arguments *arguments,
                        size_t input, frl_image_format *out);

#endif
