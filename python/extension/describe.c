/* A model's inputs, outputs and metadata, as Python values. */
#include "module.h"

/* A size, a name, or None, for each axis. */
static PyObject *declared_shape(const frl_value_info *value)
{
    OWNED shape = value->rank < 0 ? Py_NewRef(Py_None) : PyTuple_New(value->rank);

    for (int64_t axis = 0; shape && axis < value->rank; axis++) {
        PyObject *size = value->shape[axis] >= 0   ? PyLong_FromLongLong(value->shape[axis])
                         : *value->dim_names[axis] ? text_of(value->dim_names[axis])
                                                   : Py_NewRef(Py_None);

        if (!size || PyTuple_SetItem(shape, axis, size) != 0)
            return NULL;
    }
    return Py_XNewRef(shape);
}

static PyObject *describe_values(frl_model model, bool inputs)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    OWNED list = failed(frl_model_get_info(model, &info)) ? NULL : PyList_New(0);

    for (size_t i = 0; list && i < (inputs ? info.input_count : info.output_count); i++) {
        frl_value_info value = FRL_SIZED(frl_value_info);

        if (failed((inputs ? frl_model_get_input : frl_model_get_output)(model, i, &value)))
            return NULL;
        OWNED entry =
            call_helper("ValueInfo", "(NsNsN)", text_of(value.name), frl_dtype_name(value.dtype),
                        declared_shape(&value), frl_tensor_kind_name(value.kind),
                        PyBool_FromLong(value.optional));
        if (!entry || PyList_Append(list, entry) != 0)
            return NULL;
    }
    return Py_XNewRef(list);
}

PyObject *describe_inputs(frl_model model)
{
    return describe_values(model, true);
}

PyObject *describe_outputs(frl_model model)
{
    return describe_values(model, false);
}

PyObject *describe_metadata(frl_model model)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    OWNED properties = failed(frl_model_get_info(model, &info)) ? NULL : PyDict_New();

    for (size_t i = 0; properties && i < info.property_count; i++) {
        frl_string key, value;

        if (failed(frl_model_get_property(model, i, &key, &value)))
            return NULL;
        OWNED name = PyUnicode_DecodeUTF8(key.data, (Py_ssize_t)key.length, "surrogateescape");
        OWNED text =
            name ? PyUnicode_DecodeUTF8(value.data, (Py_ssize_t)value.length, "surrogateescape")
                 : NULL;
        if (!text || PyDict_SetItem(properties, name, text) != 0)
            return NULL;
    }
    return properties ? call_helper("Metadata", "(NNNNLLOs)", text_of(info.producer),
                                    text_of(info.graph_name), text_of(info.domain),
                                    text_of(info.description), (long long)info.declared_version,
                                    (long long)info.opset, properties, info.format)
                      : NULL;
}
