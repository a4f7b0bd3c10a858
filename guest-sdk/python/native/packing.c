// The loops by which `_wire/encode.py` makes buffers of a list of values. That module decides what fits a type.
//
// None leaves a slot empty. No loop here runs Python code, so no list can change under it.

#include "native.h"

static bool is_list(PyObject *values) {
    if (!PyList_Check(values)) PyErr_SetString(PyExc_TypeError, "the values must be a list");
    return PyList_Check(values);
}

static PyObject *wrong_class(PyObject *value) {
    return PyErr_Format(PyExc_TypeError, "a column of this type cannot hold a %s", Py_TYPE(value)->tp_name);
}

static PyObject *classes_of(PyObject *Py_UNUSED(module), PyObject *values) {
    PyObject *classes = is_list(values) ? PySet_New(NULL) : NULL;
    PyTypeObject *last = NULL;
    PyTypeObject *before_last = NULL;
    for (Py_ssize_t row = 0; classes && row < PyList_GET_SIZE(values); row++) {
        PyTypeObject *cls = Py_TYPE(PyList_GET_ITEM(values, row));
        if (cls == last || cls == before_last) continue;
        before_last = last;
        last = cls;
        if (PySet_Add(classes, (PyObject *)cls) < 0) Py_CLEAR(classes);
    }
    return classes;
}

static PyObject *pack_bits(PyObject *values, PyObject *unset, PyObject *also_unset) {
    if (!is_list(values)) return NULL;
    size_t rows = PyList_GET_SIZE(values);
    PyObject *packed = PyBytes_FromStringAndSize(NULL, (rows + 7) / 8);
    if (!packed) return NULL;
    char *bits = memset(PyBytes_AS_STRING(packed), 0, (rows + 7) / 8);
    for (size_t row = 0; row < rows; row++) {
        PyObject *value = PyList_GET_ITEM(values, row);
        bits[row / 8] |= (value != unset && value != also_unset) << row % 8;
    }
    return packed;
}

static PyObject *pack_validity(PyObject *Py_UNUSED(module), PyObject *values) {
    return pack_bits(values, Py_None, Py_None);
}

static PyObject *pack_bools(PyObject *Py_UNUSED(module), PyObject *values) {
    return pack_bits(values, Py_None, Py_False);
}

static inline PyObject *pack_integers(PyObject *values, size_t width) {
    PyObject *packed = is_list(values) ? PyBytes_FromStringAndSize(NULL, width * PyList_GET_SIZE(values)) : NULL;
    for (Py_ssize_t row = 0; packed && row < PyList_GET_SIZE(values); row++) {
        PyObject *value = PyList_GET_ITEM(values, row);
        int64_t number = 0;
        if (PyLong_Check(value)) {
            number = integer_of(value);
        } else if (value != Py_None) {
            wrong_class(value);
            number = -1;
        }
        if (width == sizeof(int32_t) && number != (int32_t)number) {
            PyErr_SetNone(PyExc_OverflowError);
            number = -1;
        }
        // Numbers are little-endian, so a narrow one is the start of a wide one.
        memcpy(PyBytes_AS_STRING(packed) + width * row, &number, width);
        if (number == -1 && PyErr_Occurred()) Py_CLEAR(packed);
    }
    return packed;
}

static PyObject *pack_int32s(PyObject *Py_UNUSED(module), PyObject *values) {
    return pack_integers(values, sizeof(int32_t));
}

static PyObject *pack_int64s(PyObject *Py_UNUSED(module), PyObject *values) {
    return pack_integers(values, sizeof(int64_t));
}

static PyObject *pack_float64s(PyObject *Py_UNUSED(module), PyObject *values) {
    PyObject *packed =
        is_list(values) ? PyBytes_FromStringAndSize(NULL, sizeof(double) * PyList_GET_SIZE(values)) : NULL;
    for (Py_ssize_t row = 0; packed && row < PyList_GET_SIZE(values); row++) {
        PyObject *value = PyList_GET_ITEM(values, row);
        double number = 0;
        if (PyFloat_Check(value)) {
            number = PyFloat_AS_DOUBLE(value);
        } else if (PyLong_Check(value)) {
            number = PyLong_AsDouble(value);
        } else if (value != Py_None) {
            wrong_class(value);
            number = -1;
        }
        STORE(double, PyBytes_AS_STRING(packed) + sizeof number * row, number);
        if (number == -1 && PyErr_Occurred()) Py_CLEAR(packed);
    }
    return packed;
}

// A string's bytes are its UTF-8. Returns null after an error.
static inline const char *bytes_of(PyObject *value, Py_ssize_t *length) {
    if (PyUnicode_Check(value)) return utf8_of(value, length);
    if (PyBytes_Check(value)) {
        *length = PyBytes_GET_SIZE(value);
        return PyBytes_AS_STRING(value);
    }
    if (value == Py_None) {
        *length = 0;
        return "";
    }
    if (PyByteArray_Check(value)) {
        *length = PyByteArray_GET_SIZE(value);
        return PyByteArray_AS_STRING(value);
    }
    return (const char *)wrong_class(value);
}

static PyObject *pack_strings(PyObject *Py_UNUSED(module), PyObject *values) {
    if (!is_list(values)) return NULL;
    Py_ssize_t rows = PyList_GET_SIZE(values);
    Py_ssize_t length = 0;
    int64_t total = 0;
    for (Py_ssize_t row = 0; row < rows; row++) {
        if (!bytes_of(PyList_GET_ITEM(values, row), &length)) return NULL;
        total += length;
    }
    if (total > INT32_MAX) return PyErr_Format(PyExc_OverflowError, "a column has more than 2 GiB");
    PyObject *offsets = PyBytes_FromStringAndSize(NULL, sizeof(int32_t) * (rows + 1));
    PyObject *data = offsets ? PyBytes_FromStringAndSize(NULL, total) : NULL;
    if (!data) {
        Py_XDECREF(offsets);
        return NULL;
    }
    int32_t end = 0;
    STORE(int32_t, PyBytes_AS_STRING(offsets), end);
    for (Py_ssize_t row = 0; row < rows; row++) {
        // It cannot fail a second time, since a string keeps its UTF-8.
        const char *bytes = bytes_of(PyList_GET_ITEM(values, row), &length);
        copy_bytes(PyBytes_AS_STRING(data) + end, bytes, length);
        end += length;
        STORE(int32_t, PyBytes_AS_STRING(offsets) + sizeof end * (row + 1), end);
    }
    return Py_BuildValue("NN", offsets, data);
}

// A list of `width` lists, whose items must all be set.
static PyObject *new_columns(Py_ssize_t width, Py_ssize_t rows) {
    PyObject *columns = PyList_New(width);
    for (Py_ssize_t index = 0; columns && index < width; index++) {
        PyObject *column = PyList_New(rows);
        PyList_SET_ITEM(columns, index, column);
        if (!column) Py_CLEAR(columns);
    }
    return columns;
}

static inline void set_cell(PyObject *columns, Py_ssize_t index, Py_ssize_t row, PyObject *value) {
    PyList_SET_ITEM(PyList_GET_ITEM(columns, index), row, Py_NewRef(value));
}

static PyObject *columns_of_tuples(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *rows;
    Py_ssize_t width;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyList_Type, &rows, &width)) return NULL;
    PyObject *columns = new_columns(width, PyList_GET_SIZE(rows));
    for (Py_ssize_t row = 0; columns && row < PyList_GET_SIZE(rows); row++) {
        PyObject *tuple = PyList_GET_ITEM(rows, row);
        if (!PyTuple_Check(tuple) || PyTuple_GET_SIZE(tuple) != width) {
            Py_DECREF(columns);
            Py_RETURN_NONE;
        }
        for (Py_ssize_t index = 0; index < width; index++)
            set_cell(columns, index, row, PyTuple_GET_ITEM(tuple, index));
    }
    return columns;
}

// Puts a dict's values in one row of `columns`. Returns whether its keys are `names`, in order.
static inline bool spread_dict(PyObject *dict, PyObject *names, PyObject *columns, Py_ssize_t row) {
    if (!PyDict_CheckExact(dict) || PyDict_GET_SIZE(dict) != PyTuple_GET_SIZE(names)) return false;
    Py_ssize_t position = 0;
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(names); index++) {
        PyObject *value = next_under(dict, &position, PyTuple_GET_ITEM(names, index));
        if (!value) return false;
        set_cell(columns, index, row, value);
    }
    return true;
}

static PyObject *columns_of_dicts(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *rows, *names;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyList_Type, &rows, &PyTuple_Type, &names)) return NULL;
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(names); index++) {
        if (!PyUnicode_CheckExact(PyTuple_GET_ITEM(names, index))) Py_RETURN_NONE;
    }
    PyObject *columns = new_columns(PyTuple_GET_SIZE(names), PyList_GET_SIZE(rows));
    for (Py_ssize_t row = 0; columns && row < PyList_GET_SIZE(rows); row++) {
        if (!spread_dict(PyList_GET_ITEM(rows, row), names, columns, row)) {
            Py_DECREF(columns);
            Py_RETURN_NONE;
        }
    }
    return columns;
}

PyMethodDef packing_functions[] = {
    {"classes_of", classes_of, METH_O, NULL},
    {"pack_validity", pack_validity, METH_O, NULL},
    {"pack_bools", pack_bools, METH_O, NULL},
    {"pack_int32s", pack_int32s, METH_O, NULL},
    {"pack_int64s", pack_int64s, METH_O, NULL},
    {"pack_float64s", pack_float64s, METH_O, NULL},
    {"pack_strings", pack_strings, METH_O, NULL},
    {"columns_of_tuples", columns_of_tuples, METH_VARARGS, NULL},
    {"columns_of_dicts", columns_of_dicts, METH_VARARGS, NULL},
    {0},
};
