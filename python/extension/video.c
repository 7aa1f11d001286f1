/* The functions under ferrule.video, which keeps the handles as integers. */
#include "video.h"
#include "tensor.h"

#include <string.h>

/* The fields of ferrule.video.ImageFormat, in order. */
static int read_format(PyObject *fields, void *out)
{
    frl_image_format *f = out;
    const char *dtype = NULL;
    int last = 0, batch = 0, antialias = 0;

    *f = (frl_image_format)FRL_SIZED(frl_image_format);
    if (!PyArg_Parse(fields, "((LL)iisff(fff)(fff)ppLLLp)", &f->width, &f->height, &f->fit,
                     &f->channels, &dtype, &f->crop_fraction, &f->background, &f->mean[0],
                     &f->mean[1], &f->mean[2], &f->deviation[0], &f->deviation[1], &f->deviation[2],
                     &last, &batch, &f->shorter_side, &f->longer_side, &f->side_multiple,
                     &antialias))
        return false;
    f->dtype = dtype_named(dtype);
    f->channels_last = last;
    f->no_batch_axis = !batch;
    f->no_antialiasing = !antialias;
    return f->dtype != FRL_UNDEFINED;
}

PyObject *image_format_fields(const frl_image_format *f)
{
    return Py_BuildValue("((LL)iisff(fff)(fff)iiLLLi)", f->width, f->height, f->fit, f->channels,
                         frl_dtype_name(f->dtype ? f->dtype : FRL_FLOAT32), f->crop_fraction,
                         f->background, f->mean[0], f->mean[1], f->mean[2], f->deviation[0],
                         f->deviation[1], f->deviation[2], f->channels_last, !f->no_batch_axis,
                         f->shorter_side, f->longer_side, f->side_multiple, !f->no_antialiasing);
}

static PyObject *format_named(PyObject *module, PyObject *arguments)
{
    frl_image_format format = FRL_SIZED(frl_image_format);
    const char *name = NULL;

    if (!PyArg_ParseTuple(arguments, "s", &name) || failed(video_load()) ||
        failed(video.frl_image_format_named(name, &format)))
        return NULL;
    return image_format_fields(&format);
}

static PyObject *format_for_model(PyObject *module, PyObject *arguments)
{
    frl_image_format format;
    PyObject *model = NULL;
    Py_ssize_t index = 0;

    if (!PyArg_ParseTuple(arguments, "O&O!n", read_format, &format, model_type, &model, &index) ||
        failed(video_load()) ||
        failed(video.frl_image_format_for_model(model_handle_of(model), (size_t)index, &format)))
        return NULL;
    return image_format_fields(&format);
}

static PyObject *open_reader(PyObject *module, PyObject *arguments)
{
    frl_image_format format;
    frl_video_reader_options options = {sizeof options, &format,
                                        .should_stop = waiter_was_interrupted};
    frl_video_reader reader = {0};
    PyObject *name = NULL;
    OWNED path = NULL;
    PyObject *ca_name = NULL;
    OWNED ca_file = NULL;
    int tensors = 0, pictures = 0, audio = 0, insecure = 0;

    if (!PyArg_ParseTuple(arguments, "OO&zLdLpppOp", &name, read_format, &format, &options.hwaccel,
                          &options.threads, &options.timeout_seconds, &options.reconnects, &tensors,
                          &pictures, &audio, &ca_name, &insecure) ||
        (ca_name != Py_None && !PyUnicode_FSConverter(ca_name, &ca_file)) ||
        !PyUnicode_FSConverter(name, &path) || failed(video_load()))
        return NULL;
    const char *input = PyBytes_AsString(path);

    options.no_tensors = !tensors;
    options.pictures = pictures;
    options.audio = audio;
    options.ca_file = ca_file ? PyBytes_AsString(ca_file) : NULL;
    options.insecure = insecure;
    return FAILED_WAITING(video.frl_video_reader_open(input, &options, &reader))
               ? NULL
               : PyLong_FromUnsignedLongLong(reader.id);
}

/* Takes over the frame's handles. */
static PyObject *frame_fields(frl_video_frame frame)
{
    OWNED tensor = frame.tensor.id ? tensor_adopt(frame.tensor) : Py_NewRef(Py_None);
    PyObject *fields = Py_BuildValue("LdLLOK(dddd)", frame.index, frame.time, frame.width,
                                     frame.height, tensor, frame.picture.id, frame.area.left,
                                     frame.area.top, frame.area.width, frame.area.height);

    if (!fields)
        video.frl_video_picture_release(frame.picture);
    return fields;
}

static PyObject *read_frame(PyObject *module, PyObject *arguments)
{
    frl_video_frame frame = FRL_SIZED(frl_video_frame);
    frl_video_reader reader = {0};

    if (!PyArg_ParseTuple(arguments, "K", &reader.id) || failed(video_load()) ||
        FAILED_WAITING(video.frl_video_reader_read(reader, &frame)))
        return NULL;
    return frame.index < 0 ? Py_NewRef(Py_None) : frame_fields(frame);
}

static PyObject *make_frame(PyObject *module, PyObject *arguments)
{
    frl_video_frame frame = FRL_SIZED(frl_video_frame);
    frl_image_format format;
    PyObject *rgb = NULL;

    if (!PyArg_ParseTuple(arguments, "O!O&", tensor_type, &rgb, read_format, &format) ||
        failed(video_load()))
        return NULL;
    const frl_tensor pixels = handle_of(rgb);

    return FAILED_WAITING(video.frl_video_frame_from_tensor(pixels, &format, &frame))
               ? NULL
               : frame_fields(frame);
}

static PyObject *create_writer(PyObject *module, PyObject *arguments)
{
    frl_image_format format;
    frl_video_writer_options o = {sizeof o, .format = &format,
                                  .should_stop = waiter_was_interrupted};
    frl_video_writer writer = {0};
    PyObject *name = NULL;
    OWNED path = NULL;
    Py_ssize_t length = 0;

    if (!PyArg_ParseTuple(arguments, "OKzzzz#O&(LL)dL", &name, &o.source.id, &o.codec,
                          &o.codec_options, &o.hwaccel, &o.font, &length, read_format, &format,
                          &o.width, &o.height, &o.frame_rate, &o.threads) ||
        !PyUnicode_FSConverter(name, &path) || failed(video_load()))
        return NULL;
    const char *output = PyBytes_AsString(path);

    return FAILED_WAITING(video.frl_video_writer_create(output, &o, &writer))
               ? NULL
               : PyLong_FromUnsignedLongLong(writer.id);
}

static PyObject *write_frame(PyObject *module, PyObject *arguments)
{
    frl_video_frame frame = FRL_SIZED(frl_video_frame);
    frl_video_writer writer = {0};
    PyObject *tensor = NULL, *rows = NULL;
    const char *caption = NULL;

    if (!PyArg_ParseTuple(arguments, "KKOdz(LL)O!", &writer.id, &frame.picture.id, &tensor,
                          &frame.time, &caption, &frame.width, &frame.height, &PyTuple_Type,
                          &rows) ||
        failed(video_load()))
        return NULL;
    const Py_ssize_t count = PyTuple_Size(rows);
    OWNED_BLOCK frl_detection *boxes = PyMem_Calloc((size_t)count + 1, sizeof *boxes);

    if (!boxes)
        return PyErr_NoMemory();
    for (frl_detection *box = boxes; box < boxes + count; box++) {
        if (!PyArg_Parse(PyTuple_GetItem(rows, box - boxes), "((ffff)fiz)", &box->left, &box->top,
                         &box->right, &box->bottom, &box->score, &box->index, &box->label))
            return NULL;
    }
    frame.detections = boxes;
    frame.detection_count = (size_t)count;
    if (is_tensor(tensor))
        frame.tensor = handle_of(tensor);
    return FAILED_WAITING(video.frl_video_writer_write(writer, &frame, caption))
               ? NULL
               : Py_NewRef(Py_None);
}

static PyObject *finish(PyObject *module, PyObject *arguments)
{
    frl_video_writer writer = {0};

    if (!PyArg_ParseTuple(arguments, "K", &writer.id) || failed(video_load()) ||
        FAILED_WAITING(video.frl_video_writer_finish(writer)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *get_info(PyObject *module, PyObject *arguments)
{
    frl_video_info info = FRL_SIZED(frl_video_info);
    unsigned long long id = 0;
    const char *kind = NULL;

    if (!PyArg_ParseTuple(arguments, "sK", &kind, &id) || failed(video_load()) ||
        failed(strcmp(kind, "reader") == 0
                   ? video.frl_video_reader_get_info((frl_video_reader){id}, &info)
                   : video.frl_video_writer_get_info((frl_video_writer){id}, &info)))
        return NULL;
    return Py_BuildValue("LLdLLssNN", info.width, info.height, info.frame_rate, info.frame_count,
                         info.reconnects, info.codec, info.hwaccel, text_of(info.notice),
                         PyBool_FromLong(info.damaged));
}

static PyObject *release(PyObject *module, PyObject *arguments)
{
    unsigned long long id = 0;
    const char *kind = NULL;

    if (!PyArg_ParseTuple(arguments, "sK", &kind, &id) || (id && failed(video_load())))
        return NULL;
    PyThreadState *state = PyEval_SaveThread();

    if (id && strcmp(kind, "picture") == 0)
        video.frl_video_picture_release((frl_video_picture){id});
    else if (id && strcmp(kind, "reader") == 0)
        video.frl_video_reader_release((frl_video_reader){id});
    else if (id && strcmp(kind, "detector") == 0)
        video.frl_detector_release((frl_detector){id});
    else if (id)
        video.frl_video_writer_release((frl_video_writer){id});
    PyEval_RestoreThread(state);
    return Py_NewRef(Py_None);
}

static void add_codec(void *list, const frl_video_codec_info *codec)
{
    OWNED row = PyErr_Occurred() ? NULL
                                 : Py_BuildValue("sssNz", codec->hwaccel, codec->codec, codec->name,
                                                 PyBool_FromLong(codec->encodes), codec->reason);

    if (row)
        PyList_Append(list, row);
}

static PyObject *list_codecs(PyObject *module, PyObject *unused)
{
    OWNED list = PyList_New(0);

    if (!list || failed(video_load()) || failed(video.frl_video_list_codecs(add_codec, list)) ||
        PyErr_Occurred())
        return NULL;
    return Py_NewRef(list);
}

PyMethodDef video_functions[] = {{"_image_format_named", format_named, METH_VARARGS},
                                 {"_image_format_for_model", format_for_model, METH_VARARGS},
                                 {"_video_open", open_reader, METH_VARARGS},
                                 {"_video_read", read_frame, METH_VARARGS},
                                 {"_video_frame", make_frame, METH_VARARGS},
                                 {"_video_create", create_writer, METH_VARARGS},
                                 {"_video_write", write_frame, METH_VARARGS},
                                 {"_video_finish", finish, METH_VARARGS},
                                 {"_video_info", get_info, METH_VARARGS},
                                 {"_video_release", release, METH_VARARGS},
                                 {"_video_codecs", list_codecs, METH_NOARGS},
                                 {0}};
