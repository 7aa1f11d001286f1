/* Maps as dicts, and sequences of them as lists of dicts. */
#include "tensor.h"

static PyObject *element_of(frl_dtype dtype, const void *elements, size_t index)
{
    switch (dtype) {
    case FRL_FLOAT32:
        return PyFloat_FromDouble(((const float *)elements)[index]);
    case FRL_FLOAT64:
        return PyFloat_FromDouble(((const double *)elements)[index]);
    case FRL_INT64:
        return PyLong_FromLongLong(((const int64_t *)elements)[index]);
    case FRL_STRING:
        return text_of_string(((const frl_string *)elements)[index]);
    default:
        return raise_as(FRL_UNSUPPORTED, "Python takes no maps to %s", frl_dtype_name(dtype));
    }
}

/* The keys of the last map, which the next most often shares. */
struct known_keys {
    frl_map map;
    PyObject *objects;
};

static bool learn_keys(frl_dtype dtype, const frl_map *map, struct known_keys *known)
{
    if (known->objects && known->map.keys == map->keys && known->map.count == map->count)
        return true;
    Py_XDECREF(known->objects);
    *known = (struct known_keys){*map, PyTuple_New((Py_ssize_t)map->count)};
    for (size_t i = 0; known->objects && i < map->count; i++) {
        PyObject *key = element_of(dtype, map->keys, i);

        if (!key || PyTuple_SetItem(known->objects, (Py_ssize_t)i, key) != 0)
            return false;
    }
    return known->objects != NULL;
}

static PyObject *dict_of(frl_tensor maps, const frl_tensor_info *info, size_t index,
                         struct known_keys *known)
{
    frl_map map;

    if (failed(frl_tensor_get_map(maps, index, &map)) || !learn_keys(info->key_dtype, &map, known))
        return NULL;
    OWNED dict = PyDict_New();

    for (size_t i = 0; dict && i < map.count; i++) {
        OWNED value = element_of(info->dtype, map.values, i);

        if (!value ||
            PyDict_SetItem(dict, PyTuple_GetItem(known->objects, (Py_ssize_t)i), value) != 0)
            return NULL;
    }
    return Py_XNewRef(dict);
}

PyObject *maps_to_python(frl_tensor maps, const frl_tensor_info *info)
{
    const bool is_list = info->kind == FRL_KIND_MAP_SEQUENCE;
    struct known_keys known = {0};
    PyObject *result =
        is_list ? PyList_New((Py_ssize_t)info->count) : dict_of(maps, info, 0, &known);

    for (size_t i = 0; is_list && result && i < info->count; i++) {
        PyObject *dict = dict_of(maps, info, i, &known);

        if (!dict || PyList_SetItem(result, (Py_ssize_t)i, dict) != 0)
            Py_CLEAR(result);
    }
    Py_XDECREF(known.objects);
    return result;
}

/* A string points into an object that is appended to `keep`. */
static bool read_string(PyObject *value, PyObject *keep, frl_string *out)
{
    OWNED bytes = PyBytes_Check(value) ? Py_NewRef(value)
                  : PyUnicode_Check(value)
                      ? PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape")
                      : NULL;

    if (!bytes || PyList_Append(keep, bytes) != 0)
        return false;
    *out = (frl_string){PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes)};
    return true;
}

static bool read_element(PyObject *value, frl_dtype dtype, PyObject *keep, void *out, size_t index)
{
    bool fits = true;

    if (dtype == FRL_FLOAT32)
        ((float *)out)[index] = (float)PyFloat_AsDouble(value);
    else if (dtype == FRL_FLOAT64)
        ((double *)out)[index] = PyFloat_AsDouble(value);
    else if (dtype == FRL_INT64)
        ((int64_t *)out)[index] = PyLong_AsLongLong(value);
    else if (dtype == FRL_STRING)
        fits = read_string(value, keep, (frl_string *)out + index);
    else
        return raise_as(FRL_UNSUPPORTED, "Python gives no maps to %s", frl_dtype_name(dtype));
    if (fits && !PyErr_Occurred())
        return true;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError) &&
        !PyErr_ExceptionMatches(PyExc_OverflowError))
        return false;
    PyErr_Clear();
    return raise_as(FRL_INVALID_ARGUMENT, "%R in a map is no %s", value, frl_dtype_name(dtype));
}

/* From a copy, since converting an entry can run code that changes the dict. */
static bool read_map(PyObject *dict, frl_dtype key_dtype, frl_dtype dtype, PyObject *keep,
                     frl_map *out)
{
    if (!PyDict_Check(dict))
        return raise_as(FRL_INVALID_ARGUMENT, "a map is given as a dict, not as %R", Py_TYPE(dict));
    OWNED copy = PyDict_Copy(dict);
    const size_t count = copy ? (size_t)PyDict_Size(copy) : 0;
    void *keys = copy ? kept_block(keep, count * frl_dtype_size(key_dtype)) : NULL;
    void *values = keys ? kept_block(keep, count * frl_dtype_size(dtype)) : NULL;
    PyObject *key = NULL, *value = NULL;
    Py_ssize_t position = 0;

    *out = (frl_map){count, keys, values};
    for (size_t i = 0; values && i < count && PyDict_Next(copy, &position, &key, &value); i++) {
        if (!read_element(key, key_dtype, keep, keys, i) ||
            !read_element(value, dtype, keep, values, i))
            return false;
    }
    return values != NULL;
}

PyObject *maps_from_python(PyObject *value, frl_tensor_kind kind, frl_dtype key_dtype,
                           frl_dtype dtype)
{
    const bool is_list = kind == FRL_KIND_MAP_SEQUENCE;
    OWNED dicts = is_list ? PySequence_Tuple(value) : PyTuple_Pack(1, value);
    OWNED keep = dicts ? PyList_New(0) : NULL;
    const size_t count = keep ? (size_t)PyTuple_Size(dicts) : 0;
    frl_map *maps = keep ? kept_block(keep, count * sizeof *maps) : NULL;
    frl_tensor result = {0};

    for (size_t i = 0; maps && i < count; i++) {
        if (!read_map(PyTuple_GetItem(dicts, (Py_ssize_t)i), key_dtype, dtype, keep, &maps[i]))
            return NULL;
    }
    return !maps || failed(is_list ? frl_tensor_create_map_sequence(key_dtype, dtype, maps, count,
                                                                    &result)
                                   : frl_tensor_create_map(key_dtype, dtype, maps, &result))
               ? NULL
               : tensor_adopt(result);
}
