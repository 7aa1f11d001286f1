/* A model's inputs, outputs and metadata, as Python values. */
#include "model.h"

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

static PyObject *describe_values(frl_model model,
                                 frl_status (*get)(frl_model, size_t, frl_value_info *),
                                 size_t count)
{
    OWNED list = PyList_New(0);

    for (size_t i = 0; list && i < count; i++) {
        frl_value_info value = FRL_SIZED(frl_value_info);

        if (failed(get(model, i, &value)))
            return NULL;
        OWNED entry = call_helper("ValueInfo", "(NsNsNz)", text_of(value.name),
                                  frl_dtype_name(value.dtype), declared_shape(&value),
                                  frl_tensor_kind_name(value.kind), PyBool_FromLong(value.optional),
                                  value.key_dtype ? frl_dtype_name(value.key_dtype) : NULL);
        if (!entry || PyList_Append(list, entry) != 0)
            return NULL;
    }
    return Py_XNewRef(list);
}

PyObject *describe_inputs(frl_model model)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    return failed(frl_model_get_info(model, &info))
               ? NULL
               : describe_values(model, frl_model_get_input, info.input_count);
}

PyObject *describe_outputs(frl_model model)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    return failed(frl_model_get_info(model, &info))
               ? NULL
               : describe_values(model, frl_model_get_output, info.output_count);
}

PyObject *describe_defaults(frl_model model)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    return failed(frl_model_get_info(model, &info))
               ? NULL
               : describe_values(model, frl_model_get_default, info.default_count);
}

PyObject *describe_metadata(frl_model model)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    OWNED properties = failed(frl_model_get_info(model, &info)) ? NULL : PyDict_New();

    for (size_t i = 0; properties && i < info.property_count; i++) {
        frl_string key, value;

        if (failed(frl_model_get_property(model, i, &key, &value)))
            return NULL;
        OWNED name = text_of_string(key);
        OWNED text = name ? text_of_string(value) : NULL;

        if (!text || PyDict_SetItem(properties, name, text) != 0)
            return NULL;
    }
    return properties ? call_helper("Metadata", "(NNNNLLOsN)", text_of(info.producer),
                                    text_of(info.graph_name), text_of(info.domain),
                                    text_of(info.description), (long long)info.declared_version,
                                    (long long)info.opset, properties, info.format,
                                    text_of(info.graph_description))
                      : NULL;
}
