// A CombineFn whose accumulator is a list of strings. Repeats may get in, and `compact` takes them out.
#include <cofferdam.h>

CD_LIST(Strings, cd_string);

/// Up to this many strings, looking at each is quicker than sorting.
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

static int compare(const void *left, const void *right) {
    return cd_compare(*(const cd_string *)left, *(const cd_string *)right);
}

static void drop_repeats(void *accumulator) {
    Strings *seen = accumulator;
    if (seen->length <= FEW) return;
    qsort(seen->items, seen->length, sizeof *seen->items, compare);
    size_t kept = 1;
    for (size_t at = 1; at < seen->length; at++) {
        if (!cd_equal(seen->items[at], seen->items[kept - 1])) seen->items[kept++] = seen->items[at];
    }
    seen->length = kept;
}

CD_COMBINE_FN(count_distinct, cd_string, Strings, int64_t, .compact = drop_repeats,
              .doc = "Counts the distinct strings, exactly.");
