/* What the two files under ferrule.video share. */
#ifndef FRL_PYTHON_VIDEO_H
#define FRL_PYTHON_VIDEO_H

#include "model.h"

#include "extension/video_loader.h"

/* Tells whether `call` failed. The library must have been loaded. */
#define FAILED_WAITING(call)                                   \
    __extension__({                                            \
        PyThreadState *state_ = waiting = PyEval_SaveThread(); \
        const frl_status status_ = (call);                     \
        PyEval_RestoreThread(state_);                          \
        failed(status_);                                       \
    })

/* The fields of ferrule.video.ImageFormat, in order. */
PyObject *image_format_fields(const frl_image_format *f);

#endif
