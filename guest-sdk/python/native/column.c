// A `Column` makes Python values from the buffers that the host sent.
//
// It is an iterator, and makes each value only when that is asked for. So a row is freed before the next is made, and
// both use the same few cache lines. The slots under a null are never looked at.

#include "native.h"

typedef enum { BOOL, INT32, INT64, FLOAT32, FLOAT64, STRING, BYTES, LIST, TUPLE, DICT, KIND_COUNT } Kind;

static const char *const kind_names[KIND_COUNT] = {"bool",   "int32", "int64", "float32", "float64",
                                                   "string", "bytes", "list",  "tuple",   "dict"};

// Short strings often repeat, and one that is shared is allocated and hashed only once.
enum { RECENT_STRINGS = 256, LONGEST_RECENT = 16 };

typedef struct {
    // Together with the length, they hold every byte of the string.
    uint64_t head, tail;
    size_t length;
    PyObject *string;
} Recent;

typedef struct {
    PyObject ob_base;
    // The constructor's arguments, which own all that is borrowed below.
    PyObject *arguments;
    Kind kind;
    Py_ssize_t rows, position;
    // Null if all values are present.
    const char *validity;
    // The bits, the numbers or the offsets.
    const char *slots;
    const char *data;
    // What no offset may pass.
    Py_ssize_t extent;
    PyObject *children, *converters, *names;
    PyTypeObject *cls;
    Recent *recent;
    // The last two tuples that it gave as an iterator. A loop still holds the last when it asks for the next.
    PyObject *given[2];
    bool can_refill;
} Column;

static PyObject *value_at(Column *column, Py_ssize_t row);

static inline bool bit_at(const char *bits, Py_ssize_t index) {
    return bits[(size_t)index / 8] >> (size_t)index % 8 & 1;
}

static inline Column *child_of(Column *column, Py_ssize_t index) {
    return (Column *)PyTuple_GET_ITEM(column->children, index);
}

static inline PyObject *string_of(Column *column, const char *text, size_t length) {
    if (!column->recent || length > LONGEST_RECENT) return decode_utf8(text, length);
    uint64_t head = 0;
    uint64_t tail = 0;
    if (length >= 8) {
        head = LOAD(uint64_t, text);
        tail = LOAD(uint64_t, text + length - 8);
    } else if (length >= 4) {
        head = LOAD(uint32_t, text);
        tail = LOAD(uint32_t, text + length - 4);
    } else if (length > 0) {
        head = (uint8_t)text[0] << 16 | (uint8_t)text[length / 2] << 8 | (uint8_t)text[length - 1];
    }
    Recent *recent = &column->recent[(head + 31 * tail) * 0x9E3779B97F4A7C15 >> 56];
    if (recent->string && recent->head == head && recent->tail == tail && recent->length == length) {
        return Py_NewRef(recent->string);
    }
    PyObject *string = decode_utf8(text, length);
    if (string) {
        Py_XDECREF(recent->string);
        *recent = (Recent){head, tail, length, Py_NewRef(string)};
    }
    return string;
}

static PyObject *list_of(Column *items, Py_ssize_t start, Py_ssize_t length) {
    PyObject *list = PyList_New(length);
    for (Py_ssize_t index = 0; list && index < length; index++) {
        PyObject *item = value_at(items, start + index);
        PyList_SET_ITEM(list, index, item);
        if (!item) Py_CLEAR(list);
    }
    return list;
}

static PyObject *tuple_at(Column *column, Py_ssize_t row) {
    Py_ssize_t width = PyTuple_GET_SIZE(column->children);
    PyObject *tuple = new_tuple(column->cls, width);
    for (Py_ssize_t index = 0; tuple && index < width; index++) {
        PyObject *item = value_at(child_of(column, index), row);
        PyTuple_SET_ITEM(tuple, index, item);
        if (!item) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *dict_at(Column *column, Py_ssize_t row) {
    PyObject *dict = PyDict_Type.tp_new(column->cls, column->names, NULL);
    for (Py_ssize_t index = 0; dict && index < PyTuple_GET_SIZE(column->children); index++) {
        PyObject *item = value_at(child_of(column, index), row);
        if (!item || PyDict_SetItem(dict, PyTuple_GET_ITEM(column->names, index), item) < 0) Py_CLEAR(dict);
        Py_XDECREF(item);
    }
    return dict;
}

static inline PyObject *unconverted_at(Column *column, Py_ssize_t row) {
    const char *slots = column->slots;
    switch (column->kind) {
    case BOOL: return Py_NewRef(bit_at(slots, row) ? Py_True : Py_False);
    case INT32: return PyLong_FromLong(LOAD(int32_t, slots + 4 * row));
    case INT64: return PyLong_FromLongLong(LOAD(int64_t, slots + 8 * row));
    case FLOAT32: return PyFloat_FromDouble(LOAD(float, slots + 4 * row));
    case FLOAT64: return PyFloat_FromDouble(LOAD(double, slots + 8 * row));
    case TUPLE: return tuple_at(column, row);
    case DICT: return dict_at(column, row);
    default: break;
    }
    int32_t start = LOAD(int32_t, slots + 4 * row);
    int32_t end = LOAD(int32_t, slots + 4 * row + 4);
    if (start < 0 || start > end || end > column->extent) {
        return PyErr_Format(PyExc_ValueError, "a column's offsets are out of order");
    }
    if (column->kind == STRING) return string_of(column, column->data + start, end - start);
    if (column->kind == BYTES) return PyBytes_FromStringAndSize(column->data + start, end - start);
    return list_of(child_of(column, 0), start, end - start);
}

static PyObject *converted(PyObject *converters, PyObject *value) {
    for (Py_ssize_t index = 0; value && value != Py_None && index < PyTuple_GET_SIZE(converters); index++) {
        Py_SETREF(value, PyObject_CallOneArg(PyTuple_GET_ITEM(converters, index), value));
    }
    // A converter may be the user's code, and this exception would end the column in silence.
    if (!value && PyErr_ExceptionMatches(PyExc_StopIteration)) {
        PyErr_SetString(PyExc_RuntimeError, "making the function's input raised StopIteration");
    }
    return value;
}

static PyObject *value_at(Column *column, Py_ssize_t row) {
    if (column->validity && !bit_at(column->validity, row)) Py_RETURN_NONE;
    PyObject *value = unconverted_at(column, row);
    return PyTuple_GET_SIZE(column->converters) ? converted(column->converters, value) : value;
}

// As `zip` does, it fills a tuple again if nobody else has kept it.
static inline PyObject *refilled_tuple_at(Column *column, Py_ssize_t row) {
    PyObject **given = &column->given[row & 1];
    PyObject *tuple = *given;
    if (!tuple || Py_REFCNT(tuple) > 1) {
        Py_XSETREF(*given, tuple_at(column, row));
        return Py_XNewRef(*given);
    }
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(tuple); index++) {
        PyObject *item = value_at(child_of(column, index), row);
        if (!item) return NULL;
        Py_SETREF(((PyTupleObject *)tuple)->ob_item[index], item);
    }
    forget_hash(tuple);
    // The collector stops tracking a plain tuple that it finds to hold only scalars.
    if (column->cls == &PyTuple_Type && !PyObject_GC_IsTracked(tuple)) PyObject_GC_Track(tuple);
    return Py_NewRef(tuple);
}

static PyObject *next_value(PyObject *self) {
    Column *column = (Column *)self;
    if (column->position == column->rows) return NULL;
    Py_ssize_t row = column->position++;
    return column->can_refill ? refilled_tuple_at(column, row) : value_at(column, row);
}

static Py_ssize_t count_rows(PyObject *self) {
    return ((Column *)self)->rows;
}

static PyObject *get_value(PyObject *self, Py_ssize_t row) {
    if (row < 0 || row >= count_rows(self)) return PyErr_Format(PyExc_IndexError, "the column has no row %zd", row);
    return value_at((Column *)self, row);
}

// Whether every value can be read without passing the end of a buffer or of a child.
static bool is_whole(Column *column, Py_ssize_t validity_bytes, Py_ssize_t slot_bytes) {
    int64_t rows = column->rows;
    int64_t bits = (rows + 7) / 8;
    int64_t offsets = 4 * (rows + 1);
    int64_t needed[KIND_COUNT] = {bits, 4 * rows, 8 * rows, 4 * rows, 8 * rows, offsets, offsets, offsets, 0, 0};
    Py_ssize_t width = PyTuple_GET_SIZE(column->children);
    if (rows < 0 || (validity_bytes && validity_bytes != bits) || slot_bytes != needed[column->kind]) return false;
    for (Py_ssize_t index = 0; index < width; index++) {
        Column *child = child_of(column, index);
        if (!Py_IS_TYPE(child, &column_type) || (column->kind != LIST && child->rows != rows)) return false;
    }
    switch (column->kind) {
    case LIST: return width == 1;
    case TUPLE: return PyType_IsSubtype(column->cls, &PyTuple_Type);
    case DICT: return PyType_IsSubtype(column->cls, &PyDict_Type) && PyTuple_GET_SIZE(column->names) == width;
    default: return true;
    }
}

static PyObject *new_column(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    Column *column = (Column *)type->tp_alloc(type, 0);
    if (!column) return NULL;
    column->arguments = Py_NewRef(arguments);
    const char *kind;
    Py_ssize_t validity_bytes, slot_bytes;
    if (!PyArg_ParseTuple(arguments, "sny#y#y#O!O!O!O!", &kind, &column->rows, &column->validity, &validity_bytes,
                          &column->slots, &slot_bytes, &column->data, &column->extent, &PyTuple_Type, &column->children,
                          &PyType_Type, &column->cls, &PyTuple_Type, &column->names, &PyTuple_Type,
                          &column->converters)) {
        Py_DECREF(column);
        return NULL;
    }
    while (column->kind < KIND_COUNT && strcmp(kind, kind_names[column->kind]) != 0) column->kind++;
    if (column->kind == KIND_COUNT || !is_whole(column, validity_bytes, slot_bytes)) {
        PyErr_Format(PyExc_ValueError, "the buffers are not those of a %s column of %zd rows", kind, column->rows);
        Py_DECREF(column);
        return NULL;
    }
    if (!validity_bytes) column->validity = NULL;
    // An instance with attributes or a finalizer is more than its items.
    bool is_plain = column->cls->tp_dictoffset == 0 && !column->cls->tp_finalize;
    column->can_refill = column->kind == TUPLE && is_plain && !validity_bytes && !PyTuple_GET_SIZE(column->converters);
    if (column->kind == LIST) column->extent = child_of(column, 0)->rows;
    if (column->kind == STRING && column->rows > RECENT_STRINGS) {
        column->recent = PyMem_Calloc(RECENT_STRINGS, sizeof(Recent));
    }
    return (PyObject *)column;
}

static void free_column(PyObject *self) {
    Column *column = (Column *)self;
    for (size_t index = 0; column->recent && index < RECENT_STRINGS; index++) Py_XDECREF(column->recent[index].string);
    PyMem_Free(column->recent);
    Py_XDECREF(column->given[0]);
    Py_XDECREF(column->given[1]);
    Py_DECREF(column->arguments);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject column_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "_cofferdam_native.Column",
    .tp_basicsize = sizeof(Column),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = new_column,
    .tp_dealloc = free_column,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = count_rows, .sq_item = get_value},
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = next_value,
};
