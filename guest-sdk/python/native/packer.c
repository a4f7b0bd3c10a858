// A `Packer` writes flat results into their columns as they come.
//
// A result is then freed while it is still in the cache, and its memory serves the next row. The packer takes only
// values of the exact classes that it was told of. At the first other one it closes, and hands all further values on.

#include "native.h"

typedef struct {
    // `bool`, `int`, `float` or `str`.
    PyTypeObject *cls;
    bool is_nullable, has_nulls;
    char *validity, *slots, *data;
    size_t data_capacity;
} Field;

typedef struct {
    PyObject ob_base;
    // The constructor's arguments, which own all that is borrowed below.
    PyObject *arguments;
    Py_ssize_t capacity, rows, width;
    // The class of a row, or None if each value is the one field. For `dict`, `names` has the keys.
    PyObject *container, *names;
    PyObject *on_close, *collect;
    bool is_closed;
    Field *fields;
} Packer;

static inline void set_bit(char *bits, size_t index) {
    bits[index / 8] |= 1 << index % 8;
}

static inline int32_t *offsets_of(Field *field) {
    return (int32_t *)field->slots;
}

static inline bool pack_text(Field *field, size_t row, PyObject *string) {
    Py_ssize_t length;
    const char *text = utf8_of(string, &length);
    int32_t start = offsets_of(field)[row];
    if (!text || length > INT32_MAX / 2 - start) return false;
    size_t end = start + length;
    if (end > field->data_capacity) {
        char *grown = PyMem_Realloc(field->data, end + end / 2);
        if (!grown) return false;
        field->data = grown;
        field->data_capacity = end + end / 2;
    }
    copy_bytes(field->data + start, text, length);
    offsets_of(field)[row + 1] = end;
    return true;
}

// Returns false for a value that it does not take, and may then leave an error.
static inline bool pack_field(Field *field, size_t row, PyObject *value) {
    if (!Py_IS_TYPE(value, field->cls)) {
        if (value != Py_None || !field->is_nullable) return false;
        if (field->cls == &PyUnicode_Type) offsets_of(field)[row + 1] = offsets_of(field)[row];
        field->has_nulls = true;
        return true;
    }
    set_bit(field->validity, row);
    if (field->cls == &PyUnicode_Type) return pack_text(field, row, value);
    if (field->cls == &PyLong_Type) {
        int64_t number = integer_of(value);
        ((int64_t *)field->slots)[row] = number;
        return number != -1 || !PyErr_Occurred();
    }
    if (field->cls == &PyFloat_Type) ((double *)field->slots)[row] = PyFloat_AS_DOUBLE(value);
    if (value == Py_True) set_bit(field->slots, row);
    return true;
}

static inline bool pack_row(Packer *packer, PyObject *row) {
    bool is_bare = packer->container == Py_None;
    bool is_dict = packer->container == (PyObject *)&PyDict_Type;
    if (!is_bare && (PyObject *)Py_TYPE(row) != packer->container) return false;
    if (!is_bare && (is_dict ? PyDict_GET_SIZE(row) : PyTuple_GET_SIZE(row)) != packer->width) return false;
    Py_ssize_t position = 0;
    for (Py_ssize_t index = 0; index < packer->width; index++) {
        PyObject *value = is_bare   ? row
                          : is_dict ? next_under(row, &position, PyTuple_GET_ITEM(packer->names, index))
                                    : PyTuple_GET_ITEM(row, index);
        if (!value || !pack_field(&packer->fields[index], packer->rows, value)) return false;
    }
    return true;
}

static PyObject *add(PyObject *self, PyObject *value) {
    Packer *packer = (Packer *)self;
    if (!packer->is_closed) {
        if (packer->rows < packer->capacity && pack_row(packer, value)) {
            packer->rows++;
            Py_RETURN_NONE;
        }
        PyErr_Clear();
        PyObject *nothing = PyObject_CallOneArg(packer->on_close, self);
        if (!nothing) return NULL;
        Py_DECREF(nothing);
        packer->is_closed = true;
        packer->rows = 0;
    }
    return PyObject_CallOneArg(packer->collect, value);
}

static bool append_bytes(PyObject *buffers, const char *bytes, size_t length) {
    PyObject *buffer = PyBytes_FromStringAndSize(bytes, length);
    bool is_added = buffer && PyList_Append(buffers, buffer) == 0;
    Py_XDECREF(buffer);
    return is_added;
}

static bool append_field(PyObject *buffers, Field *field, size_t rows) {
    size_t bit_bytes = (rows + 7) / 8;
    if (!append_bytes(buffers, field->validity, field->has_nulls ? bit_bytes : 0)) return false;
    if (field->cls == &PyBool_Type) return append_bytes(buffers, field->slots, bit_bytes);
    if (field->cls != &PyUnicode_Type) return append_bytes(buffers, field->slots, rows * sizeof(int64_t));
    return append_bytes(buffers, field->slots, (rows + 1) * sizeof(int32_t)) &&
           append_bytes(buffers, field->data, offsets_of(field)[rows]);
}

static PyObject *get_buffers(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    Packer *packer = (Packer *)self;
    PyObject *buffers = PyList_New(0);
    // No row is null.
    if (buffers && packer->container != Py_None && !append_bytes(buffers, "", 0)) Py_CLEAR(buffers);
    for (Py_ssize_t index = 0; buffers && index < packer->width; index++) {
        if (!append_field(buffers, &packer->fields[index], packer->rows)) Py_CLEAR(buffers);
    }
    return buffers;
}

static Py_ssize_t count_rows(PyObject *self) {
    return ((Packer *)self)->rows;
}

static bool set_up(Packer *packer, PyObject *fields) {
    Py_ssize_t width = PyTuple_GET_SIZE(fields);
    PyObject *container = packer->container;
    bool is_tuple = PyType_Check(container) && PyType_IsSubtype((PyTypeObject *)container, &PyTuple_Type);
    bool is_dict = container == (PyObject *)&PyDict_Type && PyTuple_GET_SIZE(packer->names) == width;
    if (packer->capacity < 0 || !(is_tuple || is_dict || (container == Py_None && width == 1))) {
        return PyErr_Format(PyExc_ValueError, "a packer cannot take rows of %R", container);
    }
    if (!(packer->fields = PyMem_Calloc(width, sizeof(Field)))) return PyErr_NoMemory();
    packer->width = width;
    for (Py_ssize_t index = 0; index < width; index++) {
        Field *field = &packer->fields[index];
        int is_nullable;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(fields, index), "O!p", &PyType_Type, &field->cls, &is_nullable)) {
            return false;
        }
        field->is_nullable = is_nullable;
        field->validity = PyMem_Calloc(packer->capacity / 8 + 1, 1);
        field->slots = PyMem_Calloc(packer->capacity + 1, field->cls == &PyUnicode_Type ? 4 : 8);
        if (!field->validity || !field->slots) return PyErr_NoMemory();
    }
    return true;
}

static PyObject *new_packer(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    Packer *packer = (Packer *)type->tp_alloc(type, 0);
    if (!packer) return NULL;
    packer->arguments = Py_NewRef(arguments);
    PyObject *fields;
    if (!PyArg_ParseTuple(arguments, "nOO!O!OO", &packer->capacity, &packer->container, &PyTuple_Type, &packer->names,
                          &PyTuple_Type, &fields, &packer->on_close, &packer->collect) ||
        !set_up(packer, fields)) {
        Py_CLEAR(packer);
    }
    return (PyObject *)packer;
}

static void free_packer(PyObject *self) {
    Packer *packer = (Packer *)self;
    for (Py_ssize_t index = 0; index < packer->width; index++) {
        PyMem_Free(packer->fields[index].validity);
        PyMem_Free(packer->fields[index].slots);
        PyMem_Free(packer->fields[index].data);
    }
    PyMem_Free(packer->fields);
    Py_DECREF(packer->arguments);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject packer_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "_cofferdam_native.Packer",
    .tp_basicsize = sizeof(Packer),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = new_packer,
    .tp_dealloc = free_packer,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = count_rows},
    .tp_methods = (PyMethodDef[]){{"add", add, METH_O, NULL}, {"buffers", get_buffers, METH_NOARGS, NULL}, {0}},
};
