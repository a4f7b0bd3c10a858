// What this code knows of the QuickJS that `build/engine.js` pins: QuickJS-NG 0.16.2, built for wasm32.
//
// The engine exports nothing, so `build/link.js` finds each function below by its position, and the structures repeat
// the engine's layouts as far as they are used. A function takes no reference from its caller unless it says so, and
// the caller owns what it returns. When memory runs out, this code traps, since the host fails such a call in any case.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// A tag in the high half, and a pointer or a small value in the low half. Any other high half is a float's.
typedef uint64_t Value;
/// An interned property name. One with `INDEX_ATOM` set is an array index.
typedef uint32_t Atom;

#define INDEX_ATOM 0x80000000u
#define FLOAT_OFFSET (0x7ff8000aull << 32)
#define QUIET_NAN 0x7ff8000000000000ull
#define MAX_SAFE_INTEGER 9007199254740991ll

enum {
    TAG_BIGINT = -9,
    TAG_STRING = -7,
    TAG_ROPE = -6,
    TAG_OBJECT = -1,
    TAG_INT = 0,
    TAG_BOOL = 1,
    TAG_NULL = 2,
    TAG_UNDEFINED = 3,
    TAG_EXCEPTION = 6,
    TAG_SHORT_BIGINT = 7,
};

#define TAGGED(tag, low) ((Value)(uint32_t)(tag) << 32 | (uint32_t)(low))
#define JS_NULL TAGGED(TAG_NULL, 0)
#define JS_UNDEFINED TAGGED(TAG_UNDEFINED, 0)
#define JS_EXCEPTION TAGGED(TAG_EXCEPTION, 0)

enum {
    CLASS_OBJECT = 1,
    CLASS_ARRAY = 2,
    CLASS_DATE = 10,
    CLASS_C_FUNCTION = 12,
    CLASS_UINT8_ARRAY = 24,
    CLASS_INT32_ARRAY = 27,
    CLASS_BIGINT64_ARRAY = 29,
    CLASS_FLOAT32_ARRAY = 32,
    CLASS_FLOAT64_ARRAY = 33,
    CLASS_MAP = 36,
    CLASS_SET = 37,
};

enum {
    PROPERTY_WRITABLE = 2,
    PROPERTY_ENUMERABLE = 4,
    /// Any of these means that the property's slot does not hold its value, as with a getter.
    PROPERTY_INDIRECT = 0x30,
    /// Defines a property that has a value and is configurable, writable and enumerable.
    DEFINE_ORDINARY = 0x2707,
    /// The flags that say what is defined, and not how a failure is told.
    DEFINE_MASK = 0x3fff,
};

/// The calling conventions of C functions that are no constructors or accessors.
enum { TAKES_NO_MAGIC, TAKES_MAGIC };
/// Without this flag, the callee may overwrite its arguments.
enum { COPY_ARGUMENTS = 2 };

typedef struct Link {
    struct Link *previous;
    struct Link *next;
} Link;

/// The characters follow it, unless it is a slice of another string or points to foreign memory.
typedef struct String {
    uint32_t length : 31;
    uint32_t is_wide : 1;
    uint32_t hash : 28;
    enum : uint32_t { STRING_INLINE, STRING_SLICE, STRING_FOREIGN } storage : 2;
    enum : uint32_t { NOT_ATOM, STRING_ATOM } atom_type : 2;
    uint32_t next_atom;
    void *weak_references;
} String;

typedef struct {
    uint32_t length;
    /// Two's complement, lowest first, and as few as will do.
    uint32_t limbs[];
} BigInt;

typedef struct {
    uint32_t next : 26;
    uint32_t flags : 6;
    /// Zero if the property has been deleted.
    Atom atom;
} Property;

/// An object's prototype and the names of its properties. Objects can share one only if it `is_hashed`.
typedef struct {
    Link link;
    bool is_hashed;
    uint32_t hash;
    uint32_t mask;
    uint32_t capacity;
    uint32_t count;
    uint32_t deleted;
    void *next;
    struct Object *prototype;
    /// The hash table, which the properties follow.
    uint32_t table[];
} Shape;

/// A member of a `Set`, or an entry of a `Map`.
typedef struct {
    int references;
    bool is_deleted;
    void *owner;
    Link link;
    Link bucket;
    Value key;
    Value value;
} Entry;

typedef struct {
    bool is_weak;
    Link entries;
    uint32_t count;
} Collection;

/// A call that is under way, as an error's stack shows it.
typedef struct Frame {
    struct Frame *caller;
    Value function;
    Value *arguments;
    uint8_t unused[14];
    uint16_t count;
    bool is_strict;
    bool is_constructor;
    void *coroutine[2];
} Frame;

typedef struct {
    uint8_t unused_1[568];
    String **atoms;
    uint8_t unused_2[80];
    Frame *frame;
} Runtime;

typedef struct {
    Link link;
    Runtime *runtime;
    uint8_t unused_1[16];
    Shape *array_shape;
    uint8_t unused_2[16];
    /// By class.
    Value *prototypes;
    Value function_prototype;
    uint8_t unused_3[192];
    Value global;
} Context;

/// A function that JavaScript can call. `magic` is a number that was fixed when its object was made.
typedef Value Function(Context *context, Value self, int count, Value *arguments, int magic);

typedef struct Object {
    Link link;
    uint8_t is_prototype : 1;
    uint8_t is_extensible : 1;
    uint8_t : 2;
    /// Whether the elements are in `array`.
    uint8_t is_dense : 1;
    uint16_t class_id;
    Shape *shape;
    /// The properties' values, in the shape's order. An array's first is its length.
    Value *slots;
    void *weak_references;
    union {
        struct {
            uint32_t capacity;
            void *elements;
            uint32_t count;
        } array;
        struct {
            Context *realm;
            Function *code;
            uint8_t arity;
            uint8_t convention;
            int16_t magic;
        } function;
        Collection *collection;
        /// A date's milliseconds.
        Value time;
    };
} Object;

_Static_assert(offsetof(Context, prototypes) == 48 && offsetof(Context, global) == 256, "the layout of JSContext");
_Static_assert(offsetof(Object, shape) == 12 && offsetof(Object, array.count) == 32, "the layout of JSObject");
_Static_assert(offsetof(Runtime, frame) == 652 && offsetof(Frame, count) == 34,
               "the layouts of JSRuntime and its frames");
_Static_assert(sizeof(Shape) == 40 && sizeof(String) == 16, "the layouts of JSShape and JSString");

#define ENGINE(name) __attribute__((import_module("quickjs"), import_name(#name))) name
/// Takes the place of the engine's function for all its callers. The original keeps its name in this code.
#define WRAPPER(name) __attribute__((export_name(#name))) wrap_##name

void *ENGINE(js_malloc)(Context *, size_t size);
void *ENGINE(js_realloc)(Context *, void *block, size_t size);
void ENGINE(js_free_rt)(Runtime *, void *block);
void ENGINE(js_free_value_rt)(Runtime *, Value);
void ENGINE(js_free_shape0)(Runtime *, Shape *);
/// Takes the reference to the shape, and those in `slots`.
Value ENGINE(JS_NewObjectFromShape)(Context *, Shape *, int class_id, Value *slots);
Value ENGINE(JS_NewObjectClass)(Context *, int class_id);
Value ENGINE(JS_NewStringLen)(Context *, const uint8_t *utf8, size_t length);
Value ENGINE(JS_NewBigInt64)(Context *, int64_t);
Value ENGINE(JS_NewCFunction3)(Context *, Function *, const char *name, int arity, int convention, int magic,
                               Value prototype, int slots);
/// Right only for ASCII.
Atom ENGINE(JS_NewAtomLen)(Context *, const uint8_t *text, size_t length);
Atom ENGINE(JS_ValueToAtomInternal)(Context *, Value, int flags);
void ENGINE(JS_FreeAtom)(Context *, Atom);
Value ENGINE(JS_ToStringInternal)(Context *, Value, int flags);
Value ENGINE(JS_GetPropertyInternal)(Context *, Value owner, Atom, Value self, bool must_exist);
int ENGINE(JS_DefineProperty)(Context *, Value owner, Atom, Value, Value getter, Value setter, int flags);
Value ENGINE(JS_CallInternal)(Context *, Value function, Value self, Value new_target, int count, Value *arguments,
                              int flags);
Value ENGINE(js_string_indexOf)(Context *, Value self, int count, Value *arguments, int is_last);
Value ENGINE(js_string_split)(Context *, Value self, int count, Value *arguments);
uint32_t ENGINE(map_hash_key)(Context *, Value key);
/// The embedder's, which it calls once on a new context.
void ENGINE(register_bindings)(void *wit, Context *);
