// Quicker constructors for the rows that functions return: named tuples, and `Row`.
//
// Each has a `__new__` written in Python, which can cost as much as the rest of a small function. A class's
// `tp_vectorcall` comes before that, and is not inherited. It takes only a call that gives every field, in order. Any
// other call, and any call of a class that has since been changed, goes the usual way.

#include "native.h"

enum { MOST_CLASSES = 32 };

typedef struct {
    PyTypeObject *cls;
    // CPython gives a class a new tag whenever it or a base is changed.
    unsigned int version_tag;
    // A named tuple's field names. For `Row`, the function from field names to their class.
    PyObject *detail;
} Known;

static Known known_classes[MOST_CLASSES];
static size_t known_count;

// The keywords of the last call of `Row`, and the class that they gave.
static PyObject *last_keywords, *last_row_class;

// Null if the class has changed.
static inline PyObject *detail_of(PyTypeObject *cls) {
    Known *known = known_classes;
    while (known->cls != cls) known++;
    return known->version_tag == cls->tp_version_tag ? known->detail : NULL;
}

static inline PyObject *tuple_of(PyTypeObject *cls, PyObject *const *items, Py_ssize_t length) {
    PyObject *tuple = new_tuple(cls, length);
    for (Py_ssize_t index = 0; tuple && index < length; index++)
        PyTuple_SET_ITEM(tuple, index, Py_NewRef(items[index]));
    return tuple;
}

static PyObject *construct_as_usual(PyObject *cls, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    PyObject *positional = tuple_of(&PyTuple_Type, arguments, count);
    PyObject *named = positional ? PyDict_New() : NULL;
    for (Py_ssize_t index = 0; named && keywords && index < PyTuple_GET_SIZE(keywords); index++) {
        if (PyDict_SetItem(named, PyTuple_GET_ITEM(keywords, index), arguments[count + index]) < 0) Py_CLEAR(named);
    }
    PyObject *made = named ? Py_TYPE(cls)->tp_call(cls, positional, named) : NULL;
    Py_XDECREF(positional);
    Py_XDECREF(named);
    return made;
}

static PyObject *construct_named_tuple(PyObject *cls, PyObject *const *arguments, size_t flagged, PyObject *keywords) {
    Py_ssize_t count = PyVectorcall_NARGS(flagged);
    Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    PyObject *fields = detail_of((PyTypeObject *)cls);
    bool is_in_order = fields && count + named == PyTuple_GET_SIZE(fields);
    // Both the keywords in code and a named tuple's fields are interned.
    for (Py_ssize_t index = 0; is_in_order && index < named; index++) {
        is_in_order = PyTuple_GET_ITEM(keywords, index) == PyTuple_GET_ITEM(fields, count + index);
    }
    if (!is_in_order) return construct_as_usual(cls, arguments, count, keywords);
    return tuple_of((PyTypeObject *)cls, arguments, count + named);
}

static PyObject *construct_row(PyObject *cls, PyObject *const *arguments, size_t flagged, PyObject *keywords) {
    Py_ssize_t count = PyVectorcall_NARGS(flagged);
    PyObject *class_of = detail_of((PyTypeObject *)cls);
    if (!class_of || count > 0 || !keywords) return construct_as_usual(cls, arguments, count, keywords);
    if (keywords != last_keywords) {
        PyObject *row_class = PyObject_CallOneArg(class_of, keywords);
        if (!row_class) return NULL;
        Py_XSETREF(last_keywords, Py_NewRef(keywords));
        Py_XSETREF(last_row_class, row_class);
    }
    return tuple_of((PyTypeObject *)last_row_class, arguments, PyTuple_GET_SIZE(keywords));
}

static PyObject *speed_up(PyTypeObject *cls, PyObject *detail, vectorcallfunc construct) {
    if (!PyType_IsSubtype(cls, &PyTuple_Type)) return PyErr_Format(PyExc_TypeError, "the class must be a tuple's");
    // Looking up an attribute gives the class its tag.
    PyObject *constructor = PyObject_GetAttrString((PyObject *)cls, "__new__");
    if (!constructor) return NULL;
    Py_DECREF(constructor);
    if (!cls->tp_vectorcall && cls->tp_version_tag && known_count < MOST_CLASSES) {
        known_classes[known_count++] = (Known){(PyTypeObject *)Py_NewRef(cls), cls->tp_version_tag, Py_NewRef(detail)};
        cls->tp_vectorcall = construct;
    }
    Py_RETURN_NONE;
}

static PyObject *speed_up_named_tuple(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyTypeObject *cls;
    PyObject *fields;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyType_Type, &cls, &PyTuple_Type, &fields)) return NULL;
    return speed_up(cls, fields, construct_named_tuple);
}

static PyObject *speed_up_row(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyTypeObject *cls;
    PyObject *class_of;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyType_Type, &cls, &class_of)) return NULL;
    return speed_up(cls, class_of, construct_row);
}

PyMethodDef constructor_functions[] = {
    {"speed_up_named_tuple", speed_up_named_tuple, METH_VARARGS, NULL},
    {"speed_up_row", speed_up_row, METH_VARARGS, NULL},
    {0},
};
