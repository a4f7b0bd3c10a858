// The functions that check each kind of function, and each way to fail.
#include <cofferdam.h>
#include <inttypes.h>

CD_ROW(Id, (int64_t, id));
CD_ROW(Order, (int64_t, id), (cd_string, act));

/// Volatile, so that the compiler keeps the allocations.
static void *volatile leaked;

static cd_status act(const Order *order, Id *result) {
    if (cd_equal(order->act, CD_STRING("error"))) return CD_FAIL("BadRow", "bad row %" PRId64, order->id);
    if (cd_equal(order->act, CD_STRING("crash"))) abort();
    if (cd_equal(order->act, CD_STRING("spin"))) {
        for (;;) continue;
    }
    if (cd_equal(order->act, CD_STRING("leak"))) {
        for (;;) leaked = malloc(1 << 20);
    }
    result->id = order->id;
    return CD_OK;
}

CD_MAP(act, Order, Id, .doc = "Returns, fails, crashes, spins or leaks, as its row says.");

CD_ROW(Line, (cd_string, text));
CD_ROW(Word, (cd_string, word));
CD_ROW(SplitArgs, (int64_t, min_length));

static SplitArgs split_args;

static cd_status split_words(const Line *line) {
    for (cd_string rest = line->text; rest.length > 0;) {
        Word word = {cd_cut(&rest, ' ')};
        if (word.word.length == 0) continue;
        cd_count("words", 1);
        CD_EMIT_TO((int64_t)word.word.length < split_args.min_length ? "short" : "", Word, &word);
    }
    return CD_OK;
}

CD_DO_FN(split_words, Line, Word, .args = CD_ARGS(SplitArgs, split_args), .tags = {{"short", CD_TYPE(Word)}},
         .doc = "Splits text at spaces, and sets the short words apart.");

CD_ROW(Total, (double, sum), (int64_t, count));

static cd_status mean_merge(Total *total, const Total *other) {
    *total = (Total){total->sum + other->sum, total->count + other->count};
    return CD_OK;
}

static cd_status mean_add(Total *total, const double *value) {
    return *value < 0 ? CD_FAIL("Negative", "negative") : mean_merge(total, &(Total){*value, 1});
}

static cd_status mean_extract(const Total *total, double *mean) {
    *mean = total->sum / (double)total->count;
    return CD_OK;
}

CD_COMBINE_FN(mean, double, Total, double, .doc = "The mean of numbers that are not negative.");

static cd_status by_remainder(const Id *row, int64_t partitions, int64_t *index) {
    *index = (row->id % partitions + partitions) % partitions;
    return CD_OK;
}

CD_PARTITION_FN(by_remainder, Id, .doc = "Picks an output by the remainder of `id`.");
