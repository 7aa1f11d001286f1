/* Running a model on many images. */
#ifndef FRL_CLI_VISION_PICTURE_JOB_H
#define FRL_CLI_VISION_PICTURE_JOB_H

#include "cli/arguments.h"

/* Whether the arguments are for run_picture_job. With `takes_one_picture`, the command itself can
 * give a picture to each of the model's inputs. */
bool wants_picture_job(const struct arguments *arguments, bool takes_one_picture);

/* With `may_print`, a lone picture's detections are printed for people. */
int run_picture_job(const struct arguments *arguments, bool may_print);

#endif
