// Pickles small accumulators.
//
// Most groups are small, and most accumulators are a few built-in values. For those, `pickle` spends its time in
// setting up. What is written here is an ordinary pickle with few opcodes and no memo, so either reader takes it. Any
// other value, and any other pickle, goes to the function of `pickle` that is given.

#include "native.h"

enum { MOST_BYTES = 2048, MOST_ITEMS = 512, MOST_LEVELS = 8, PROTOCOL = 5 };

enum {
    PROTO = 0x80,
    STOP = '.',
    MARK = '(',
    NONE = 'N',
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    BININT = 'J',
    LONG1 = 0x8a,
    BINFLOAT = 'G',
    SHORT_BINUNICODE = 0x8c,
    SHORT_BINBYTES = 'C',
    TUPLE = 't',
    LIST = 'l',
    DICT = 'd',
    EMPTY_SET = 0x8f,
    ADDITEMS = 0x90,
};

typedef struct {
    size_t length;
    char bytes[MOST_BYTES];
} Writer;

static inline bool write_opcode(Writer *writer, uint8_t opcode) {
    if (writer->length == MOST_BYTES) return false;
    writer->bytes[writer->length++] = opcode;
    return true;
}

static inline bool write_bytes(Writer *writer, const void *bytes, size_t length) {
    if (length > MOST_BYTES - writer->length) return false;
    copy_bytes(writer->bytes + writer->length, bytes, length);
    writer->length += length;
    return true;
}

static inline bool write_sized(Writer *writer, uint8_t opcode, const void *bytes, size_t length) {
    return length <= UINT8_MAX && write_opcode(writer, opcode) && write_opcode(writer, length) &&
           write_bytes(writer, bytes, length);
}

static bool write_container(Writer *writer, PyObject *value, int levels_left);

// Returns false for a value that needs the real `pickle`, and leaves no error.
static bool write_value(Writer *writer, PyObject *value, int levels_left) {
    if (PyUnicode_CheckExact(value)) {
        if (PyUnicode_GET_LENGTH(value) > UINT8_MAX) return false;
        Py_ssize_t length;
        const char *text = utf8_of(value, &length);
        if (!text) PyErr_Clear();
        return text && write_sized(writer, SHORT_BINUNICODE, text, length);
    }
    if (PyLong_CheckExact(value)) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (number != (int32_t)number) return write_sized(writer, LONG1, &number, sizeof number);
        return !overflow && write_opcode(writer, BININT) && write_bytes(writer, &number, sizeof(int32_t));
    }
    if (PyFloat_CheckExact(value)) {
        uint64_t bits = __builtin_bswap64(LOAD(uint64_t, &((PyFloatObject *)value)->ob_fval));
        return write_opcode(writer, BINFLOAT) && write_bytes(writer, &bits, sizeof bits);
    }
    if (value == Py_None) return write_opcode(writer, NONE);
    if (PyBool_Check(value)) return write_opcode(writer, value == Py_True ? NEWTRUE : NEWFALSE);
    if (PyBytes_CheckExact(value)) {
        return write_sized(writer, SHORT_BINBYTES, PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value));
    }
    // With no memo, a container that is reached twice would come back as two.
    bool may_be_shared = levels_left < MOST_LEVELS && Py_REFCNT(value) > 1;
    return levels_left > 0 && !may_be_shared && write_container(writer, value, levels_left - 1);
}

static bool write_container(Writer *writer, PyObject *value, int levels_left) {
    if (PySet_CheckExact(value)) {
        bool is_written = write_opcode(writer, EMPTY_SET) && write_opcode(writer, MARK);
        PySetObject *set = (PySetObject *)value;
        for (Py_ssize_t index = 0; is_written && index <= set->mask; index++) {
            // A member that was removed has left the hash -1.
            setentry entry = set->table[index];
            if (entry.key && entry.hash != -1) is_written = write_value(writer, entry.key, levels_left);
        }
        return is_written && write_opcode(writer, ADDITEMS);
    }
    bool is_written = write_opcode(writer, MARK);
    if (PyDict_CheckExact(value)) {
        Py_ssize_t position = 0;
        PyObject *key, *item;
        while (is_written && PyDict_Next(value, &position, &key, &item)) {
            is_written = write_value(writer, key, levels_left) && write_value(writer, item, levels_left);
        }
        return is_written && write_opcode(writer, DICT);
    }
    if (!PyList_CheckExact(value) && !PyTuple_CheckExact(value)) return false;
    for (Py_ssize_t index = 0; is_written && index < Py_SIZE(value); index++) {
        is_written = write_value(writer, PySequence_Fast_GET_ITEM(value, index), levels_left);
    }
    return is_written && write_opcode(writer, PyList_CheckExact(value) ? LIST : TUPLE);
}

static PyObject *dumps(PyObject *general, PyObject *value) {
    Writer writer;
    writer.length = 0;
    bool is_written = write_opcode(&writer, PROTO) && write_opcode(&writer, PROTOCOL) &&
                      write_value(&writer, value, MOST_LEVELS) && write_opcode(&writer, STOP);
    return is_written ? PyBytes_FromStringAndSize(writer.bytes, writer.length) : PyObject_CallOneArg(general, value);
}

typedef struct {
    const uint8_t *next, *end;
    // The items of the containers that are open.
    size_t count;
    PyObject *items[MOST_ITEMS];
} Reader;

// Null if the pickle ends first.
static inline const char *take(Reader *reader, size_t length) {
    if (length > (size_t)(reader->end - reader->next)) return NULL;
    reader->next += length;
    return (const char *)reader->next - length;
}

static inline bool take_opcode(Reader *reader, uint8_t opcode) {
    return reader->next < reader->end && *reader->next == opcode && take(reader, 1);
}

static PyObject *read_container(Reader *reader, bool is_set, int levels_left);

// Returns null for a pickle that needs the real `pickle`, and may leave an error.
static PyObject *read_value(Reader *reader, int levels_left) {
    const char *bytes = take(reader, 1);
    uint8_t opcode = bytes ? *bytes : STOP;
    switch (opcode) {
    case NONE: Py_RETURN_NONE;
    case NEWTRUE: Py_RETURN_TRUE;
    case NEWFALSE: Py_RETURN_FALSE;
    case BININT: return (bytes = take(reader, 4)) ? PyLong_FromLong(LOAD(int32_t, bytes)) : NULL;
    case LONG1: return (bytes = take(reader, 9)) && *bytes == 8 ? PyLong_FromLongLong(LOAD(int64_t, bytes + 1)) : NULL;
    case BINFLOAT: return (bytes = take(reader, 8)) ? PyFloat_FromDouble(PyFloat_Unpack8(bytes, false)) : NULL;
    case MARK: return levels_left ? read_container(reader, false, levels_left - 1) : NULL;
    case EMPTY_SET:
        return levels_left && take_opcode(reader, MARK) ? read_container(reader, true, levels_left - 1) : NULL;
    case SHORT_BINUNICODE:
    case SHORT_BINBYTES: break;
    default: return NULL;
    }
    const uint8_t *length = (const uint8_t *)take(reader, 1);
    if (!length || !(bytes = take(reader, *length))) return NULL;
    return opcode == SHORT_BINBYTES ? PyBytes_FromStringAndSize(bytes, *length) : decode_utf8(bytes, *length);
}

static PyObject *container_of(uint8_t opcode, PyObject **items, size_t count) {
    PyObject *made;
    if (opcode == ADDITEMS) {
        made = PySet_New(NULL);
        for (size_t index = 0; made && index < count; index++) {
            if (PySet_Add(made, items[index]) < 0) Py_CLEAR(made);
        }
    } else if (opcode == DICT) {
        made = count % 2 ? NULL : PyDict_New();
        for (size_t index = 0; made && index < count; index += 2) {
            if (PyDict_SetItem(made, items[index], items[index + 1]) < 0) Py_CLEAR(made);
        }
    } else {
        made = opcode == LIST ? PyList_New(count) : PyTuple_New(count);
        for (size_t index = 0; made && index < count; index++) {
            PySequence_Fast_ITEMS(made)[index] = Py_NewRef(items[index]);
        }
    }
    return made;
}

static PyObject *read_container(Reader *reader, bool is_set, int levels_left) {
    size_t first = reader->count;
    PyObject *made = NULL;
    while (reader->next < reader->end) {
        uint8_t opcode = *reader->next;
        if (is_set ? opcode == ADDITEMS : opcode == TUPLE || opcode == LIST || opcode == DICT) {
            reader->next++;
            made = container_of(opcode, reader->items + first, reader->count - first);
            break;
        }
        PyObject *item = reader->count < MOST_ITEMS ? read_value(reader, levels_left) : NULL;
        if (!item) break;
        reader->items[reader->count++] = item;
    }
    for (; reader->count > first; reader->count--) Py_DECREF(reader->items[reader->count - 1]);
    return made;
}

static PyObject *loads(PyObject *general, PyObject *pickle) {
    if (PyBytes_CheckExact(pickle)) {
        Reader reader;
        reader.next = (const uint8_t *)PyBytes_AS_STRING(pickle);
        reader.end = reader.next + PyBytes_GET_SIZE(pickle);
        reader.count = 0;
        bool has_header = take_opcode(&reader, PROTO) && take_opcode(&reader, PROTOCOL);
        PyObject *value = has_header ? read_value(&reader, MOST_LEVELS) : NULL;
        if (value && take_opcode(&reader, STOP)) return value;
        Py_XDECREF(value);
        PyErr_Clear();
    }
    return PyObject_CallOneArg(general, pickle);
}

static PyObject *quick_dumps(PyObject *Py_UNUSED(module), PyObject *general) {
    static PyMethodDef method = {"dumps", dumps, METH_O, NULL};
    return PyCFunction_New(&method, general);
}

static PyObject *quick_loads(PyObject *Py_UNUSED(module), PyObject *general) {
    static PyMethodDef method = {"loads", loads, METH_O, NULL};
    return PyCFunction_New(&method, general);
}

PyMethodDef pickle_functions[] = {
    {"quick_dumps", quick_dumps, METH_O, NULL},
    {"quick_loads", quick_loads, METH_O, NULL},
    {0},
};
