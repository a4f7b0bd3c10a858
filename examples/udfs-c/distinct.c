// A CombineFn whose accumulator is a list of strings. Repeats may get in, and `compact` takes them out.
#include <cofferdam.h>

CD_LIST(Strings, cd_string);

/// Up to this many strings, looking at each is quicker than hashing.
enum { FEW = 16 };

static cd_status count_distinct_add(Strings *seen, const cd_string *value) {
    for (size_t at = 0; at < seen->length && at < FEW; at++) {
        if (cd_equal(seen->items[at], *value)) return CD_OK;
    }
    CD_PUSH(seen, *value);
    return CD_OK;
}

static cd_status count_distinct_merge(Strings *seen, const Strings *other) {
    for (size_t at = 0; at < other->length; at++) CD_TRY(count_distinct_add(seen, &other->items[at]));
    return CD_OK;
}

static cd_status count_distinct_extract(const Strings *seen, int64_t *count) {
    *count = (int64_t)seen->length;
    return CD_OK;
}

/// FNV-1a.
static uint32_t hash(cd_string text) {
    uint32_t sum = 2166136261;
    for (size_t at = 0; at < text.length; at++) sum = (sum ^ (uint8_t)text.data[at]) * 16777619;
    return sum;
}

static void drop_repeats(void *accumulator) {
    Strings *seen = accumulator;
    if (seen->length <= FEW) return;
    size_t slots = 2 * seen->length, kept = 0;
    const cd_string **table = cd_alloc(slots, sizeof *table);
    for (size_t at = 0; at < seen->length; at++) {
        size_t slot = hash(seen->items[at]) % slots;
        while (table[slot] && !cd_equal(*table[slot], seen->items[at])) slot = (slot + 1) % slots;
        if (table[slot]) continue;
        seen->items[kept] = seen->items[at];
        table[slot] = &seen->items[kept++];
    }
    seen->length = kept;
}

CD_COMBINE_FN(count_distinct, cd_string, Strings, int64_t, .compact = drop_repeats,
              .doc = "Counts the distinct strings, exactly.");
