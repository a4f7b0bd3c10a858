// Hands the native functions to the SDK, in a global that the SDK removes before any of the user's code runs.

#include "native.h"

static NATIVE(learn) {
    Object **objects = (Object **)&known;
    for (size_t at = 0; at < sizeof(Known) / sizeof(Object *); at++) objects[at] = object_of(retain(arguments[at]));
    return JS_UNDEFINED;
}

static void offer(Value owner, const char *name, Value value) {
    size_t length = 0;
    while (name[length]) length++;
    Atom atom = new_atom((const uint8_t *)name, length);
    define(owner, atom, value);
    JS_FreeAtom(context, atom);
}

static void offer_function(Value owner, const char *name, Function *code, int arity) {
    offer(owner, name, new_function(code, name, arity, 0));
}

void WRAPPER(register_bindings)(void *wit, Context *new_context) {
    context = new_context;
    register_bindings(wit, context);
    Value native = made(JS_NewObjectClass(context, CLASS_OBJECT));
    offer_function(native, "learn", native_learn, 7);
    offer_function(native, "numbers", native_numbers, 1);
    offer_function(native, "integers", native_integers, 1);
    offer_function(native, "bools", native_bools, 2);
    offer_function(native, "strings", native_strings, 2);
    offer_function(native, "times", native_times, 1);
    offer_function(native, "objects", native_objects, 3);
    offer_function(native, "setNulls", native_set_nulls, 2);
    offer_function(native, "readCbor", native_read_cbor, 4);
    offer_function(native, "readCborColumn", native_read_cbor_column, 5);
    offer_function(native, "writeCbor", native_write_cbor, 2);
    offer_function(native, "builder", native_builder, 2);
    offer_function(native, "truncate", native_truncate, 2);
    offer_function(native, "take", native_take, 1);
    offer_function(native, "mapEach", native_map_each, 9);
    offer_function(native, "foldEach", native_fold_each, 8);
    offer(context->global, "__cofferdamNative", native);
}
