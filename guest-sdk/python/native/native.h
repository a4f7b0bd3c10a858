// The module `_cofferdam_native` does the SDK's work on each value of a column.
//
// In the sandbox, each call from one of CPython's C functions to another costs several nanoseconds, so even a loop of
// built-ins spends more on a value than a user's function may spend on a row. `_cofferdam_native.pyi` describes the
// module. It is linked into the interpreter, and the SDK's tests compile it for the Python that runs them.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

extern PyTypeObject column_type, packer_type;
extern PyMethodDef allocator_functions[], collector_functions[], constructor_functions[], packing_functions[],
    pickle_functions[];

// What `PyObject_Malloc` would give, once the allocator has been installed.
void *allocate_object(size_t bytes);

static inline void forget_hash(__attribute__((unused)) PyObject *tuple) {
#if PY_VERSION_HEX >= 0x030E0000
    ((PyTupleObject *)tuple)->ob_hash = -1;
#endif
}

// An instance of `tuple` or of a subclass, whose items must all be set.
static inline PyObject *new_tuple(PyTypeObject *cls, Py_ssize_t length) {
    if (cls == &PyTuple_Type) return PyTuple_New(length);
    PyObject *tuple = cls->tp_alloc(cls, length);
    if (tuple) forget_hash(tuple);
    return tuple;
}

// No buffer is aligned. A copy of a fixed size compiles to one load or store.
#define LOAD(type, from)                                                                                               \
    ({                                                                                                                 \
        type loaded;                                                                                                   \
        memcpy(&loaded, (from), sizeof loaded);                                                                        \
        loaded;                                                                                                        \
    })
#define STORE(type, to, value) memcpy((to), &(type){value}, sizeof(type))

// Most strings are short, and for those a call of `memcpy` costs more than the copy.
static inline void copy_bytes(char *to, const char *from, size_t length) {
    if (length > 32) {
        memcpy(to, from, length);
    } else if (length >= 16) {
        memcpy(to, from, 16);
        memcpy(to + length - 16, from + length - 16, 16);
    } else if (length >= 8) {
        memcpy(to, from, 8);
        memcpy(to + length - 8, from + length - 8, 8);
    } else if (length >= 4) {
        memcpy(to, from, 4);
        memcpy(to + length - 4, from + length - 4, 4);
    } else if (length > 0) {
        to[0] = from[0];
        to[length / 2] = from[length / 2];
        to[length - 1] = from[length - 1];
    }
}

static inline PyObject *decode_utf8(const char *text, size_t length) {
    uint64_t all_bits = 0;
    size_t at = 0;
    for (; at + 8 <= length; at += 8) all_bits |= LOAD(uint64_t, text + at);
    for (; at < length; at++) all_bits |= (uint8_t)text[at];
    // CPython has one object for each shorter string.
    if (all_bits & 0x8080808080808080 || length < 2) return PyUnicode_DecodeUTF8(text, length, NULL);
    // This is `PyUnicode_New`, without the calls that it makes.
    PyASCIIObject *string = allocate_object(sizeof *string + length + 1);
    if (!string) return PyErr_NoMemory();
    *string = (PyASCIIObject){
        .ob_base = {.ob_refcnt = 1, .ob_type = &PyUnicode_Type},
        .length = length,
        .hash = -1,
        .state = {.kind = PyUnicode_1BYTE_KIND, .compact = 1, .ascii = 1},
    };
#if PY_VERSION_HEX < 0x030C0000
    string->state.ready = 1;
#endif
    char *characters = (char *)(string + 1);
    copy_bytes(characters, text, length);
    characters[length] = 0;
    return (PyObject *)string;
}

// The string keeps the bytes. Returns null after an error.
static inline const char *utf8_of(PyObject *string, Py_ssize_t *length) {
    if (PyUnicode_IS_COMPACT_ASCII(string)) {
        *length = PyUnicode_GET_LENGTH(string);
        return (const char *)((PyASCIIObject *)string + 1);
    }
    // With a variable of its own, the caller's can stay in a register.
    Py_ssize_t encoded_length = 0;
    const char *encoded = PyUnicode_AsUTF8AndSize(string, &encoded_length);
    *length = encoded_length;
    return encoded;
}

// Returns -1 after an error.
static inline int64_t integer_of(PyObject *number) {
#if PY_VERSION_HEX >= 0x030C0000
    if (PyUnstable_Long_IsCompact((PyLongObject *)number)) return PyUnstable_Long_CompactValue((PyLongObject *)number);
#endif
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (overflow) PyErr_SetNone(PyExc_OverflowError);
    return value;
}

// The value of a dict's next entry, if its key is the string `name`, and otherwise null.
static inline PyObject *next_under(PyObject *dict, Py_ssize_t *position, PyObject *name) {
    PyObject *key, *value;
    if (!PyDict_Next(dict, position, &key, &value) || !PyUnicode_CheckExact(key)) return NULL;
    return key == name || PyUnicode_Compare(key, name) == 0 ? value : NULL;
}
