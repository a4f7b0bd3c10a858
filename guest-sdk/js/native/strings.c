// Quicker ways through the string methods that take rows apart, for text that has one byte for each character.

#include "values.h"

typedef struct {
    const uint8_t *characters;
    uint32_t length;
} Text;

static inline bool to_narrow(Value value, Text *text) {
    const String *string = pointer_of(value);
    if (tag_of(value) != TAG_STRING || string->is_wide) return false;
    *text = (Text){characters_of(string), string->length};
    return true;
}

/// The first position of `part`, which is not empty, from `start` on. It is -1 if there is none.
static inline int find(Text text, Text part, uint32_t start) {
    uint8_t first = part.characters[0];
    for (uint32_t at = start; at + part.length <= text.length; at++) {
        if (text.characters[at] != first) continue;
        uint32_t same = 1;
        while (same < part.length && text.characters[at + same] == part.characters[same]) same++;
        if (same == part.length) return at;
    }
    return -1;
}

static inline bool is_count(Value value) {
    return value <= INT32_MAX;
}

Value WRAPPER(js_string_indexOf)(Context *caller, Value self, int count, Value *arguments, int is_last) {
    Text text;
    Text part;
    Value start = count > 1 ? arguments[1] : TAGGED(TAG_INT, 0);
    if (is_last || !to_narrow(self, &text) || !to_narrow(arguments[0], &part) || !part.length || !is_count(start)) {
        return js_string_indexOf(caller, self, count, arguments, is_last);
    }
    return TAGGED(TAG_INT, find(text, part, start));
}

Value WRAPPER(js_string_split)(Context *caller, Value self, int count, Value *arguments) {
    Text text;
    Text separator;
    Value limit = arguments[1] == JS_UNDEFINED ? TAGGED(TAG_INT, INT32_MAX) : arguments[1];
    if (!to_narrow(self, &text) || !to_narrow(arguments[0], &separator) || !separator.length || !is_count(limit)) {
        return js_string_split(caller, self, count, arguments);
    }
    Value pieces = new_array(0);
    for (uint32_t start = 0, left = limit; left > 0; left--) {
        int end = find(text, separator, start);
        append(pieces, new_narrow_string(text.characters + start, (end < 0 ? text.length : (uint32_t)end) - start));
        if (end < 0) break;
        start = end + separator.length;
    }
    return pieces;
}
