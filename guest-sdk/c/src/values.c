// Helpers for strings and for `any` values.
#include "memory.h"

cd_string cd_from_cstr(const char *text) {
    return (cd_string){text, strlen(text)};
}

bool cd_equal(cd_string left, cd_string right) {
    return left.length == right.length && cd_compare(left, right) == 0;
}

int cd_compare(cd_string left, cd_string right) {
    size_t shared = left.length < right.length ? left.length : right.length;
    int order = shared > 0 ? memcmp(left.data, right.data, shared) : 0;
    return order != 0 ? order : (left.length > right.length) - (left.length < right.length);
}

cd_string cd_cut(cd_string *rest, char separator) {
    cd_string before = {rest->data, 0};
    while (before.length < rest->length && rest->data[before.length] != separator) before.length++;
    size_t used = before.length + (before.length < rest->length);
    if (used > 0) *rest = (cd_string){rest->data + used, rest->length - used};
    return before;
}

bool cd_parse_int64(cd_string text, int64_t *number) {
    bool is_negative = text.length > 0 && text.data[0] == '-';
    size_t at = is_negative || (text.length > 0 && text.data[0] == '+');
    if (at == text.length) return false;
    // Summed below zero, where there is room for the smallest int64.
    int64_t sum = 0;
    for (; at < text.length; at++) {
        int digit = text.data[at] - '0';
        if (digit < 0 || digit > 9 || sum < (INT64_MIN + digit) / 10) return false;
        sum = sum * 10 - digit;
    }
    if (!is_negative && sum == INT64_MIN) return false;
    *number = is_negative ? sum : -sum;
    return true;
}

static size_t position(const cd_any *map, cd_string name) {
    size_t at = 0;
    for (; at < map->map.length; at++) {
        const cd_any *key = &map->map.items[at].key;
        if (key->kind == CD_ANY_STRING && cd_equal(key->string, name)) break;
    }
    return at;
}

const cd_any *cd_get(const cd_any *map, const char *name) {
    static const cd_any null;
    if (map->kind != CD_ANY_MAP) return &null;
    size_t at = position(map, cd_from_cstr(name));
    return at < map->map.length ? &map->map.items[at].value : &null;
}

void cd_set(cd_any *map, const char *name, cd_any value) {
    if (map->kind == CD_ANY_NULL) *map = (cd_any){.kind = CD_ANY_MAP, .map = {0}};
    if (map->kind != CD_ANY_MAP) cd_panic_(NULL, 0, "panic", "cannot set `%s` on a value that is not a map", name);
    size_t length = map->map.length, at = position(map, cd_from_cstr(name));
    cd_any_entry *entries = cd_take((length + 1) * sizeof *entries);
    if (length > 0) memcpy(entries, map->map.items, length * sizeof *entries);
    entries[at] = (cd_any_entry){{.kind = CD_ANY_STRING, .string = cd_format("%s", name)}, value};
    *map = (cd_any){.kind = CD_ANY_MAP, .map = {entries, length + (at == length), 0}};
}
