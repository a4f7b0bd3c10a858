// The loops that call a user's function for each row. `src/runtime/loops.ts` has their twins, and catches what they
// throw.

#include "native.h"

/// The first property of an object of the SDK's, which never gains another.
static inline Value *first_slot(Value object) {
    return object_of(object)->slots;
}

static inline Value invoke(Value function, Value self, int count, Value *arguments) {
    return wrap_JS_CallInternal(context, function, self, JS_UNDEFINED, count, arguments, COPY_ARGUMENTS);
}

/// Takes the reference to `result`, which may be an exception.
static inline Value settled(Value result, Value promises, Value settle) {
    if (!(uint32_t)*first_slot(promises) || result == JS_EXCEPTION) return result;
    Value value = call(settle, result);
    release(result);
    return value;
}

NATIVE(map_each) {
    enum { CURSOR, END, PROCESS, HOOKS, COLUMNS, ROW_CONTEXT, ADD, PROMISES, SETTLE };
    enum { MOST_COLUMNS = 64 };
    Value *columns = elements_of(arguments[COLUMNS]);
    uint32_t width = object_of(arguments[COLUMNS])->array.count;
    if (width > MOST_COLUMNS) return JS_UNDEFINED;
    for (uint32_t at = 0; at < width; at++) {
        if (!dense_array(columns[at])) return JS_UNDEFINED;
    }
    Value passed[MOST_COLUMNS + 1];
    passed[width] = arguments[ROW_CONTEXT];
    int32_t end = number_of(arguments[END]);
    for (int32_t row = number_of(*first_slot(arguments[CURSOR])); row < end; row++) {
        *first_slot(arguments[CURSOR]) = TAGGED(TAG_INT, row);
        for (uint32_t at = 0; at < width; at++) passed[at] = elements_of(columns[at])[row];
        Value result = invoke(arguments[PROCESS], arguments[HOOKS], width + 1, passed);
        result = settled(result, arguments[PROMISES], arguments[SETTLE]);
        if (result == JS_EXCEPTION) return JS_EXCEPTION;
        Value outcome = invoke(arguments[ADD], JS_UNDEFINED, 1, &result);
        release(result);
        if (outcome == JS_EXCEPTION) return JS_EXCEPTION;
    }
    return TAGGED(TAG_BOOL, true);
}

NATIVE(fold_each) {
    enum { FOLD, END, ADD_INPUT, HOOKS, VALUES, CALL_CONTEXT, PROMISES, SETTLE };
    if (!dense_array(arguments[VALUES])) return JS_UNDEFINED;
    Value *index = first_slot(arguments[FOLD]);
    Value *accumulator = index + 1;
    int32_t end = number_of(arguments[END]);
    for (int32_t at = number_of(*index); at < end; *index = TAGGED(TAG_INT, ++at)) {
        Value passed[] = {*accumulator, elements_of(arguments[VALUES])[at], arguments[CALL_CONTEXT]};
        Value result = invoke(arguments[ADD_INPUT], arguments[HOOKS], 3, passed);
        result = settled(result, arguments[PROMISES], arguments[SETTLE]);
        if (result == JS_EXCEPTION) return JS_EXCEPTION;
        if (result == JS_UNDEFINED) continue;
        *accumulator = result;
        release(passed[0]);
    }
    return TAGGED(TAG_BOOL, true);
}
