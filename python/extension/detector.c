/* The functions under ferrule.video.Detector, which keeps its handle as an integer. */
#include "tensor.h"
#include "video.h"

/* The strings are the tuple's. */
static bool read_labels(PyObject *tuple, const char **out)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &out[i]))
            return false;
    }
    return true;
}

static PyObject *create(PyObject *module, PyObject *arguments)
{
    frl_detector_options options = FRL_SIZED(frl_detector_options);
    frl_detector detector = {0};
    PyObject *model = NULL, *labels = NULL, *name = NULL;
    OWNED path = NULL;

    if (!PyArg_ParseTuple(arguments, "O!zddO!O", model_type, &model, &options.form,
                          &options.confidence, &options.iou, &PyTuple_Type, &labels, &name) ||
        (name != Py_None && !PyUnicode_FSConverter(name, &path)) || failed(video_load()))
        return NULL;
    options.label_count = (size_t)PyTuple_Size(labels);
    OWNED_BLOCK const char **texts = PyMem_Calloc(options.label_count + 1, sizeof *texts);

    if (!texts)
        return PyErr_NoMemory();
    if (!read_labels(labels, texts))
        return NULL;
    const frl_model handle = model_handle_of(model);

    options.labels = texts;
    options.labels_file = path ? PyBytes_AsString(path) : NULL;
    if (FAILED_WAITING(video.frl_detector_create(handle, &options, &detector)))
        return NULL;
    PyObject *id = PyLong_FromUnsignedLongLong(detector.id);

    if (!id)
        video.frl_detector_release(detector);
    return id;
}

static PyObject *describe(PyObject *module, PyObject *arguments)
{
    frl_detector_info info = FRL_SIZED(frl_detector_info);
    frl_image_format format = FRL_SIZED(frl_image_format);
    frl_detector detector = {0};

    if (!PyArg_ParseTuple(arguments, "K", &detector.id) || failed(video_load()) ||
        failed(video.frl_detector_get_info(detector, &info)) ||
        failed(video.frl_detector_get_format(detector, &format)))
        return NULL;
    return Py_BuildValue("nsN", (Py_ssize_t)info.input, info.form, image_format_fields(&format));
}

static PyObject *make_inputs(PyObject *module, PyObject *arguments)
{
    frl_detector detector = {0};
    PyObject *pixels = NULL;
    Py_ssize_t count = 0;

    if (!PyArg_ParseTuple(arguments, "KO!n", &detector.id, tensor_type, &pixels, &count) ||
        failed(video_load()))
        return NULL;
    OWNED_BLOCK frl_tensor *inputs = PyMem_Calloc((size_t)count, sizeof *inputs);
    OWNED list = inputs ? PyList_New(count) : PyErr_NoMemory();

    if (!list ||
        failed(video.frl_detector_make_inputs(detector, handle_of(pixels), inputs, (size_t)count)))
        return NULL;
    /* Each handle is adopted, and so released, even after a failure. */
    for (Py_ssize_t i = 0; i < count; i++)
        PyList_SetItem(list, i, tensor_adopt(inputs[i]));
    return PyErr_Occurred() ? NULL : Py_NewRef(list);
}

static PyObject *list_detections(const frl_detection *boxes, size_t count)
{
    OWNED list = PyList_New(0);

    for (const frl_detection *box = boxes; list && box < boxes + count; box++) {
        OWNED row =
            Py_BuildValue("(ffff)fiN", box->left, box->top, box->right, box->bottom, box->score,
                          box->index, box->label ? text_of(box->label) : Py_NewRef(Py_None));

        if (!row || PyList_Append(list, row) < 0)
            return NULL;
    }
    return Py_XNewRef(list);
}

static PyObject *decode(PyObject *module, PyObject *arguments)
{
    frl_video_frame frame = FRL_SIZED(frl_video_frame);
    frl_detector detector = {0};
    PyObject *pixels = NULL, *outputs = NULL;
    Py_ssize_t capacity = 0;
    size_t count = 0;

    if (!PyArg_ParseTuple(arguments, "KO!LL(dddd)O!n", &detector.id, tensor_type, &pixels,
                          &frame.width, &frame.height, &frame.area.left, &frame.area.top,
                          &frame.area.width, &frame.area.height, &PyTuple_Type, &outputs,
                          &capacity) ||
        failed(video_load()))
        return NULL;
    const Py_ssize_t output_count = PyTuple_Size(outputs);
    OWNED_BLOCK frl_tensor *tensors = PyMem_Calloc((size_t)output_count + 1, sizeof *tensors);
    OWNED_BLOCK frl_detection *boxes = PyMem_Calloc((size_t)capacity, sizeof *boxes);

    if (!tensors || !boxes)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < output_count; i++) {
        PyObject *output = NULL;

        if (!PyArg_Parse(PyTuple_GetItem(outputs, i), "O!", tensor_type, &output))
            return NULL;
        tensors[i] = handle_of(output);
    }
    frame.tensor = handle_of(pixels);
    return FAILED_WAITING(video.frl_detector_decode(detector, &frame, tensors, (size_t)output_count,
                                                    boxes, (size_t)capacity, &count))
               ? NULL
               : list_detections(boxes, count);
}

PyMethodDef detector_functions[] = {{"_detector_create", create, METH_VARARGS},
                                    {"_detector_describe", describe, METH_VARARGS},
                                    {"_detector_inputs", make_inputs, METH_VARARGS},
                                    {"_detector_decode", decode, METH_VARARGS},
                                    {0}};
