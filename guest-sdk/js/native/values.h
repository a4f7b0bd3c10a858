// Looks into the engine's values, and makes new ones.

#pragma once

#include "quickjs.h"

#define MICROS_PER_SECOND 1000000
#define MILLIS_PER_DAY 86400000
/// A `Date` reaches this far to both sides of 1970.
#define MOST_DAYS 100000000

/// Eight bytes at any address.
typedef uint64_t __attribute__((aligned(1), may_alias)) Word;
#define HIGH_BITS 0x8080808080808080

/// The engine has one context.
extern Context *context;

/// The objects that the SDK gave to `learn`.
typedef struct {
    /// A `Timestamp` and a `CalendarDate`. The one property of each is the remainder that a `Date` cannot hold.
    Object *timestamp;
    Object *date;
    Object *new_bytes;
    Object *new_set;
    Object *set_add;
    Object *new_map;
    Object *map_set;
} Known;
extern Known known;

static inline int tag_of(Value value) {
    return (int)(value >> 32);
}

static inline void *pointer_of(Value value) {
    return (void *)(uintptr_t)value;
}

static inline Object *object_of(Value value) {
    return pointer_of(value);
}

static inline Value value_of(Object *object) {
    return TAGGED(TAG_OBJECT, (uintptr_t)object);
}

static inline int *references(void *block) {
    return (int *)block - 1;
}

static inline bool is_counted(Value value) {
    return value >= TAGGED(TAG_BIGINT, 0);
}

static inline Value retain(Value value) {
    if (is_counted(value)) ++*references(pointer_of(value));
    return value;
}

static inline void release(Value value) {
    if (is_counted(value) && --*references(pointer_of(value)) == 0) js_free_value_rt(context->runtime, value);
}

static inline Shape *retain_shape(Shape *shape) {
    ++*references(shape);
    return shape;
}

static inline void release_shape(Shape *shape) {
    if (--*references(shape) == 0) js_free_shape0(context->runtime, shape);
}

/// For what can fail only if memory has run out.
static inline Value made(Value value) {
    if (value == JS_EXCEPTION) __builtin_trap();
    return value;
}

static inline void *allocated(void *block) {
    if (!block) __builtin_trap();
    return block;
}

static inline bool is_nullish(Value value) {
    return value == JS_NULL || value == JS_UNDEFINED;
}

static inline bool is_float(Value value) {
    return (uint32_t)(tag_of(value) - TAG_BIGINT) > TAG_SHORT_BIGINT - TAG_BIGINT;
}

static inline bool is_number(Value value) {
    return tag_of(value) == TAG_INT || is_float(value);
}

static inline bool is_string(Value value) {
    return tag_of(value) == TAG_STRING || tag_of(value) == TAG_ROPE;
}

static inline double number_of(Value number) {
    if (tag_of(number) == TAG_INT) return (int32_t)number;
    return __builtin_bit_cast(double, number + FLOAT_OFFSET);
}

/// The object, if the value is one of that class.
static inline Object *instance_of(Value value, int class_id) {
    return tag_of(value) == TAG_OBJECT && object_of(value)->class_id == class_id ? object_of(value) : NULL;
}

static inline bool has_own_class_prototype(Object *object) {
    return object->shape->prototype == object_of(context->prototypes[object->class_id]);
}

/// The object, if the value is such as a literal gives.
static inline Object *plain_object(Value value) {
    Object *object = instance_of(value, CLASS_OBJECT);
    return object && (has_own_class_prototype(object) || !object->shape->prototype) ? object : NULL;
}

/// The array, if the value is one with no holes.
static inline Object *dense_array(Value value) {
    Object *array = instance_of(value, CLASS_ARRAY);
    return array && array->is_dense && array->slots[0] == TAGGED(TAG_INT, array->array.count) ? array : NULL;
}

static inline Value *elements_of(Value array) {
    return object_of(array)->array.elements;
}

static inline Property *properties_of(Shape *shape) {
    return (Property *)(shape->table + shape->mask + 1);
}

static inline const void *characters_of(const String *string) {
    const uintptr_t *body = (const uintptr_t *)(string + 1);
    if (string->storage == STRING_INLINE) return body;
    return (const void *)(string->storage == STRING_SLICE ? body[0] + sizeof(String) + body[1] : body[0]);
}

static inline Value new_float(double number) {
    return (number == number ? __builtin_bit_cast(uint64_t, number) : QUIET_NAN) - FLOAT_OFFSET;
}

static inline Value new_bigint(int64_t integer) {
    return integer == (int32_t)integer ? TAGGED(TAG_SHORT_BIGINT, integer) : made(JS_NewBigInt64(context, integer));
}

static inline bool is_safe(int64_t integer) {
    return integer >= -MAX_SAFE_INTEGER && integer <= MAX_SAFE_INTEGER;
}

/// A number where that is exact, and else a bigint.
static inline Value new_integer(int64_t integer) {
    if (integer == (int32_t)integer) return TAGGED(TAG_INT, integer);
    return is_safe(integer) ? new_float((double)integer) : new_bigint(integer);
}

/// Tells whether the value is a number that is a safe integer, or a bigint of at most 64 bits.
static inline bool to_integer(Value value, int64_t *integer) {
    if (tag_of(value) == TAG_INT || tag_of(value) == TAG_SHORT_BIGINT) {
        *integer = (int32_t)value;
        return true;
    }
    if (is_float(value)) {
        double number = number_of(value);
        if (!(__builtin_fabs(number) <= MAX_SAFE_INTEGER) || __builtin_trunc(number) != number) return false;
        *integer = (int64_t)number;
        return true;
    }
    BigInt *big = pointer_of(value);
    if (tag_of(value) != TAG_BIGINT || big->length > 2) return false;
    *integer = big->length == 1 ? (int32_t)big->limbs[0] : (int64_t)((uint64_t)big->limbs[1] << 32 | big->limbs[0]);
    return true;
}

static inline int64_t floor_divide(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

/// Calls one of the engine's own C functions, with no frame on JavaScript's stack.
static inline Value call_builtin(Object *builtin, Value self, int count, Value *arguments) {
    return made(builtin->function.code(context, self, count, arguments, builtin->function.magic));
}

Value wrap_JS_CallInternal(Context *, Value function, Value self, Value new_target, int count, Value *arguments,
                           int flags);

static inline Value call(Value function, Value argument) {
    return wrap_JS_CallInternal(context, function, JS_UNDEFINED, JS_UNDEFINED, 1, &argument, COPY_ARGUMENTS);
}

/// The position of an object's own property, or -1.
int find_property(Shape *shape, Atom name);

/// Copies bytes. Wasm's own instruction for that leaves the compiled code, which costs more than a short copy.
void copy(void *to, const void *from, size_t length);
bool is_ascii(const uint8_t *bytes, size_t length);

Value new_string(const uint8_t *utf8, size_t length);
Value new_narrow_string(const uint8_t *characters, size_t length);
Atom new_atom(const uint8_t *utf8, size_t length);
/// Its elements are undefined.
Value new_array(uint32_t count);
/// A `Uint8Array` of zeros.
Value new_bytes(uint32_t count);
Value new_function(Function *code, const char *name, int arity, int magic);

/// Each gives undefined for a time that is beyond a `Date`'s range.
Value new_timestamp(int64_t micros);
Value new_date(int64_t days);
/// Tells whether the value is a valid `Timestamp` or a valid plain `Date`.
bool to_micros(Value value, int64_t *micros);
/// Tells whether the value is a valid `CalendarDate`.
bool to_days(Value value, int64_t *days);

/// Defines an ordinary property, and takes the reference to its value.
void define(Value owner, Atom name, Value value);

/// Takes the reference to the element.
static inline void append(Value array, Value element) {
    define(array, INDEX_ATOM | object_of(array)->array.count, element);
}
