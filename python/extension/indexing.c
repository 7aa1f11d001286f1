/* Indexing, by NumPy's rules. Integers, slices, None and ... select a view. With arrays in the key,
 * NumPy itself works out the positions, and the result is a copy. */
#include "operations.h"
#include "tensor.h"

struct selection {
    struct operation slice;
    int64_t shape[MOST_AXES];
    size_t rank;
};

static bool is_integer(PyObject *item)
{
    return PyIndex_Check(item) && !PyBool_Check(item) && !PySequence_Check(item) &&
           !is_tensor(item);
}

/* How many axes the key's items take; -1 if any is an array. */
static Py_ssize_t axes_taken(PyObject *items)
{
    Py_ssize_t count = 0;

    for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++) {
        PyObject *item = PyTuple_GetItem(items, i);

        if (is_integer(item) || PySlice_Check(item))
            count++;
        else if (item != Py_None && item != Py_Ellipsis)
            return -1;
    }
    return count;
}

static bool refuse(const char *reason)
{
    PyErr_SetString(PyExc_IndexError, reason);
    return false;
}

static bool add_size(struct selection *selection, int64_t size)
{
    if (selection->rank == MOST_AXES)
        return refuse("the result has too many axes");
    selection->shape[selection->rank++] = size;
    return true;
}

/* For the next axis. A NULL item takes all of it. */
static bool add_range(struct selection *selection, const frl_tensor_info *info, PyObject *item)
{
    Py_ssize_t size = info->shape[selection->slice.count / 3], first = 0, end = size, step = 1;
    bool single = item && !PySlice_Check(item);

    if (single) {
        first = PyNumber_AsSsize_t(item, PyExc_IndexError);
        if (!PyErr_Occurred() && (first < -size || first >= size))
            PyErr_Format(PyExc_IndexError, "index %zd is out of range for an axis of %zd", first,
                         size);
        first += first < 0 ? size : 0;
    } else if (item) {
        PySlice_Unpack(item, &first, &end, &step);
    }
    if (PyErr_Occurred())
        return false;
    int64_t *range = selection->slice.arguments + selection->slice.count;

    range[2] = single ? 1 : PySlice_AdjustIndices(size, &first, &end, step);
    range[0] = first;
    range[1] = step;
    selection->slice.count += 3;
    return single || add_size(selection, range[2]);
}

static PyObject *select_view(PyObject *self, PyObject *items)
{
    frl_tensor_info info = info_of(self);
    struct selection selection = {{FRL_OP_SLICE}};
    Py_ssize_t spare = (Py_ssize_t)info.rank - axes_taken(items);
    bool good = spare >= 0 || refuse("there are more indices than axes"), had_ellipsis = false;

    for (Py_ssize_t i = 0; good && i < PyTuple_Size(items); i++) {
        PyObject *item = PyTuple_GetItem(items, i);

        if (item != Py_Ellipsis) {
            good = item == Py_None ? add_size(&selection, 1) : add_range(&selection, &info, item);
            continue;
        }
        good = !had_ellipsis || refuse("an index can have only one ellipsis");
        for (had_ellipsis = true; good && spare > 0; spare--)
            good = add_range(&selection, &info, NULL);
    }
    for (; good && spare > 0; spare--)
        good = add_range(&selection, &info, NULL);
    OWNED part = good ? apply(&selection.slice, &self, 1) : NULL;
    return part ? apply_reshape(part, selection.shape, selection.rank) : NULL;
}

static PyObject *items_of(PyObject *key)
{
    return PyTuple_Check(key) ? Py_NewRef(key) : PyTuple_Pack(1, key);
}

PyObject *tensor_get_item(PyObject *self, PyObject *key)
{
    OWNED items = items_of(key);

    if (!items || axes_taken(items) >= 0)
        return items ? select_view(self, items) : NULL;
    OWNED positions = call_helper("positions", "(OO)", self, items);
    return positions ? apply(&(struct operation){FRL_OP_TAKE}, (PyObject *[]){self, positions}, 2)
                     : NULL;
}

/* An update of a view cannot be recorded, so one that must be goes by positions. */
static PyObject *assign(PyObject *self, PyObject *items, PyObject *value)
{
    if (axes_taken(items) >= 0 && !is_recorded(self) && !is_recorded(value)) {
        OWNED view = select_view(self, items);

        return view
                   ? apply(&(struct operation){FRL_OP_ASSIGN, true}, (PyObject *[]){view, value}, 2)
                   : NULL;
    }
    OWNED positions = call_helper("positions", "(OO)", self, items);
    return positions ? apply(&(struct operation){FRL_OP_PUT, true},
                             (PyObject *[]){self, positions, value}, 3)
                     : NULL;
}

int tensor_set_item(PyObject *self, PyObject *key, PyObject *value)
{
    OWNED items =
        value ? items_of(key) : PyErr_Format(PyExc_TypeError, "elements cannot be deleted");
    OWNED result = items ? assign(self, items, value) : NULL;

    return result ? 0 : -1;
}
