// A collector adds a function's outputs to a list, in a form that the function can no longer change.
//
// Nearly all outputs are scalars, or flat tuples or dicts of them. Any other goes to a function of `_wire/copies.py`.

#include "native.h"

static inline bool is_scalar(PyObject *value) {
    PyTypeObject *cls = Py_TYPE(value);
    return cls == &PyUnicode_Type || cls == &PyLong_Type || cls == &PyFloat_Type || value == Py_None ||
           cls == &PyBool_Type || cls == &PyBytes_Type;
}

static inline bool is_flat_tuple(PyObject *value) {
    if (!PyTuple_Check(value)) return false;
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(value); index++) {
        if (!is_scalar(PyTuple_GET_ITEM(value, index))) return false;
    }
    return true;
}

static bool is_flat_dict(PyObject *value) {
    if (!PyDict_CheckExact(value)) return false;
    Py_ssize_t position = 0;
    for (Py_ssize_t left = PyDict_GET_SIZE(value); left > 0; left--) {
        PyObject *item;
        PyDict_Next(value, &position, NULL, &item);
        if (!is_scalar(item)) return false;
    }
    return true;
}

// `state` has the list and the copying function.
static PyObject *collect(PyObject *state, PyObject *value) {
    PyObject *copy;
    if (is_scalar(value) || is_flat_tuple(value)) {
        copy = Py_NewRef(value);
    } else if (is_flat_dict(value)) {
        copy = PyDict_Copy(value);
    } else {
        copy = PyObject_CallOneArg(PyTuple_GET_ITEM(state, 1), value);
    }
    if (!copy) return NULL;
    int status = PyList_Append(PyTuple_GET_ITEM(state, 0), copy);
    Py_DECREF(copy);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *collect_truth(PyObject *values, PyObject *value) {
    int is_true = PyObject_IsTrue(value);
    return is_true < 0 || PyList_Append(values, is_true ? Py_True : Py_False) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *collector(PyObject *Py_UNUSED(module), PyObject *arguments) {
    static PyMethodDef method = {"collect", collect, METH_O, NULL};
    PyObject *values, *copy;
    return PyArg_ParseTuple(arguments, "O!O", &PyList_Type, &values, &copy) ? PyCFunction_New(&method, arguments)
                                                                            : NULL;
}

static PyObject *truth_collector(PyObject *Py_UNUSED(module), PyObject *values) {
    static PyMethodDef method = {"collect_truth", collect_truth, METH_O, NULL};
    return PyCFunction_New(&method, values);
}

PyMethodDef collector_functions[] = {
    {"collector", collector, METH_VARARGS, NULL},
    {"truth_collector", truth_collector, METH_O, NULL},
    {0},
};
