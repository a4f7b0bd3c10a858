// Quicker ways through the engine's own functions for objects and calls, with the same results.

#include "values.h"

// An object literal defines its properties one by one, and each gives the object a new shape. The engine frees a shape
// as soon as no object has it, so each row's literal would build all of its shapes again. This cache keeps them.

#define TRANSITION_BITS 10
/// A cached shape is copied when it grows, which would make an object that serves as a dictionary slow to fill.
#define MOST_CACHED_PROPERTIES 32
/// A cached shape keeps its names alive, which must not cost a function much of its memory.
#define LONGEST_CACHED_NAME 64

/// It holds a reference to both shapes, so the engine changes neither.
typedef struct {
    Shape *from;
    Atom name;
    Shape *to;
} Transition;

static Transition transitions[1 << TRANSITION_BITS];

static inline Transition *transition_for(Shape *from, Atom name) {
    return &transitions[((uintptr_t)from + name * 0x1003) * 0x9e3779b1 >> (32 - TRANSITION_BITS)];
}

static inline bool follow_transition(Object *object, Atom name, Value value) {
    Shape *from = object->shape;
    Transition *transition = transition_for(from, name);
    if (transition->from != from || transition->name != name) return false;
    Shape *to = transition->to;
    if (to->capacity != from->capacity) {
        Value *slots = allocated(js_malloc(context, to->capacity * sizeof(Value)));
        for (uint32_t at = 0; at < from->count; at++) slots[at] = object->slots[at];
        js_free_rt(context->runtime, object->slots);
        object->slots = slots;
    }
    object->slots[from->count] = retain(value);
    object->shape = retain_shape(to);
    --*references(from);
    return true;
}

static bool has_short_names(Shape *shape) {
    for (uint32_t at = 0; at < shape->count; at++) {
        Atom name = properties_of(shape)[at].atom;
        if (name && !(name & INDEX_ATOM) && context->runtime->atoms[name]->length > LONGEST_CACHED_NAME) return false;
    }
    return true;
}

__attribute__((noinline)) static int record_transition(Object *object, Atom name, Value value, int flags) {
    Shape *from = retain_shape(object->shape);
    int outcome = JS_DefineProperty(context, value_of(object), name, value, JS_UNDEFINED, JS_UNDEFINED, flags);
    Shape *to = object->shape;
    if (outcome <= 0 || !to->is_hashed || to->count != from->count + 1 || !has_short_names(to)) {
        release_shape(from);
        return outcome;
    }
    Transition *transition = transition_for(from, name);
    Transition evicted = *transition;
    *transition = (Transition){from, name, retain_shape(to)};
    if (evicted.from) {
        release_shape(evicted.from);
        release_shape(evicted.to);
    }
    return outcome;
}

/// `split`, `map`, spreading and their like define each element in turn.
static inline bool append_element(Object *array, Atom name, Value value) {
    uint32_t count = array->array.count;
    if (!array->is_dense || name != (INDEX_ATOM | count) || tag_of(array->slots[0]) != TAG_INT) return false;
    if (!(properties_of(array->shape)->flags & PROPERTY_WRITABLE)) return false;
    if (count == array->array.capacity) {
        if (count > 0) return false;
        // The engine would begin with room for one, and move the elements at each of the next three.
        array->array.capacity = 6;
        array->array.elements = allocated(js_realloc(context, array->array.elements, 6 * sizeof(Value)));
    }
    ((Value *)array->array.elements)[count] = retain(value);
    array->array.count = count + 1;
    if ((uint32_t)array->slots[0] == count) array->slots[0] = TAGGED(TAG_INT, count + 1);
    return true;
}

int WRAPPER(JS_DefineProperty)(Context *caller, Value owner, Atom name, Value value, Value getter, Value setter,
                               int flags) {
    Object *object = object_of(owner);
    // The engine defines its own classes before this code has a context.
    bool is_ordinary = (flags & DEFINE_MASK) == DEFINE_ORDINARY && tag_of(owner) == TAG_OBJECT && context;
    if (is_ordinary && object->is_extensible && !object->is_prototype) {
        if (object->class_id == CLASS_ARRAY && append_element(object, name, value)) return true;
        if (object->class_id == CLASS_OBJECT) {
            if (follow_transition(object, name, value)) return true;
            // A shape keeps its prototype alive, so only the one that lives anyway is cached.
            bool is_cached = object->shape->is_hashed && object->shape->count < MOST_CACHED_PROPERTIES;
            if (is_cached && has_own_class_prototype(object)) return record_transition(object, name, value, flags);
        }
    }
    return JS_DefineProperty(caller, owner, name, value, getter, setter, flags);
}

void define(Value owner, Atom name, Value value) {
    int outcome = wrap_JS_DefineProperty(context, owner, name, value, JS_UNDEFINED, JS_UNDEFINED, DEFINE_ORDINARY);
    if (outcome < 0) __builtin_trap();
    release(value);
}

/// A `Map` or a `Set` picks a bucket by a hash's low bits, and the engine's hashes of small integers all have the same.
uint32_t WRAPPER(map_hash_key)(Context *caller, Value key) {
    return __builtin_bswap32(map_hash_key(caller, key) * 0x9e3779b1);
}

__attribute__((noinline)) static Value call_c_function(Value function, Value self, int count, Value *arguments) {
    typedef Value PlainFunction(Context *, Value self, int count, Value *arguments);
    Object *object = object_of(function);
    Runtime *runtime = context->runtime;
    Frame frame = {.caller = runtime->frame, .function = function, .arguments = arguments, .count = count};
    runtime->frame = &frame;
    Function *code = object->function.code;
    Value result = object->function.convention == TAKES_MAGIC
                       ? code(context, self, count, arguments, object->function.magic)
                       : ((PlainFunction *)(void *)code)(context, self, count, arguments);
    runtime->frame = frame.caller;
    return result;
}

/// The engine enters its interpreter for each call, which is slow even if it only hands that on to a built-in function.
Value WRAPPER(JS_CallInternal)(Context *caller, Value function, Value self, Value new_target, int count,
                               Value *arguments, int flags) {
    Object *builtin = instance_of(function, CLASS_C_FUNCTION);
    bool is_simple = builtin && builtin->function.convention <= TAKES_MAGIC && count >= builtin->function.arity;
    if (is_simple && !(flags & ~COPY_ARGUMENTS) && context) return call_c_function(function, self, count, arguments);
    // A frame here would make JavaScript run out of stack sooner.
    [[clang::musttail]] return JS_CallInternal(caller, function, self, new_target, count, arguments, flags);
}
