#include "host.h"

#include <math.h>

CD_DECIMAL(Price, 2);
CD_NULLABLE(MaybeText, cd_string);
CD_LIST(Texts, MaybeText);
CD_DICT(Lookup, int32_t, bool);
CD_ROW(Mixed, (Price, price), (Texts, texts), (Lookup, lookup, "switch"));

static cd_status echo_mixed(const Mixed *row, Mixed *result) {
    cd_log(CD_INFO, "%d %zu %zu", (int)row->price.units, row->texts.length, row->lookup.length);
    *result = *row;
    return CD_OK;
}
CD_MAP(echo_mixed, Mixed, Mixed);

#define MIXED                                                                                                          \
    NO_NULLS, NO_NULLS, LONGS(-5, -1, 7, 0), NO_NULLS, INTS(0, 3, 3), BYTES(0x05), INTS(0, 3, 3, 20),                  \
        TEXT("\xc3\xa9\0seventeen letters"), NO_NULLS, INTS(0, 0, 2), NO_NULLS, INTS(9, 8), NO_NULLS, BYTES(0x02)

TEST(nested_columns_come_back_byte_for_byte) {
    configure("setup", "{\"function\": \"echo_mixed\"}");
    CALL("process", PART("rows", 2, MIXED));
    CHECK(has(PART("out:", 2, MIXED)));
    CHECK(strcmp(effects, "1 -5 3 0\n1 7 0 2\n") == 0);
}

static cd_status wild_null(const bool *is_present, MaybeText *result) {
    *result = (MaybeText){*is_present ? CD_STRING("a") : (cd_string){(const char *)1, 99}, *is_present};
    return CD_OK;
}
CD_MAP(wild_null, bool, MaybeText);

TEST(the_value_of_a_null_is_never_read) {
    configure("setup", "{\"function\": \"wild_null\"}");
    CALL("process", PART("rows", 3, NO_NULLS, BYTES(0x02)));
    CHECK(has(PART("out:", 3, BYTES(0x02), INTS(0, 0, 1, 1), TEXT("a"))));
}

static cd_status check_any(const cd_any *value, cd_any *result) {
    CHECK(cd_get(value, "t")->kind == CD_ANY_TIMESTAMP && cd_get(value, "t")->timestamp.micros == -1);
    CHECK(cd_get(value, "p")->decimal.units == -((cd_int128)1 << 64) - 1 && cd_get(value, "p")->decimal.scale == 2);
    CHECK(cd_get(value, "l")->list.items[0].integer == INT64_MIN);
    CHECK(cd_get(cd_get(value, "x"), "y")->kind == CD_ANY_NULL);
    *result = *value;
    cd_set(result, "l", (cd_any){.kind = CD_ANY_INTEGER, .integer = 256});
    CHECK(cd_get(value, "l")->list.items[1].real == -INFINITY && cd_get(value, "l")->list.items[2].real == 1.5);
    return CD_OK;
}
CD_MAP(check_any, cd_any, cd_any);

#define TIME_AND_PRICE                                                                                                 \
    "\xa3\x61t\xd9\x03\xe9\xa2\x01\x20\x25\x1a\x00\x0f\x42\x3f"                                                        \
    "\x61p\xc4\x82\x21\xc3\x50\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\x61l"

TEST(any_is_cbor) {
    cd_bytes given = TEXT(TIME_AND_PRICE "\x83\x3b\x7f\xff\xff\xff\xff\xff\xff\xff\xf9\xfc\x00\xfa\x3f\xc0\x00\x00");
    cd_bytes wanted = TEXT(TIME_AND_PRICE "\x19\x01\x00");
    configure("setup", "{\"function\": \"check_any\"}");
    CALL("process", PART("rows", 1, NO_NULLS, INTS(0, (int32_t)given.length), given));
    CHECK(has(PART("out:", 1, NO_NULLS, INTS(0, (int32_t)wanted.length), wanted)));
}

TEST(integers_are_parsed_whole_or_refused) {
    int64_t number;
    CHECK(cd_parse_int64(CD_STRING("-9223372036854775808"), &number) && number == INT64_MIN);
    CHECK(cd_parse_int64(CD_STRING("+9223372036854775807"), &number) && number == INT64_MAX);
    const char *bad[] = {"", "-", "1 ", "0x1", "9223372036854775808", "-9223372036854775809"};
    for (size_t at = 0; at < sizeof bad / sizeof *bad; at++) CHECK(!cd_parse_int64(cd_from_cstr(bad[at]), &number));
}

CD_ROW(Id, (int32_t, id));
CD_ROW(Halved, (int32_t, half), (int32_t, id));

static cd_status halve(const Id *row, Halved *result) {
    *result = (Halved){row->id / 2, -row->id};
    return row->id == 0 ? CD_FAIL(NULL, "zero") : CD_OK;
}
CD_MAP(halve, Id, Halved, .keeps_fields = true);

TEST(kept_fields_follow_their_rows) {
    configure("setup",
              "{\"function\": \"halve\", \"input\": {\"type\": \"struct\", \"fields\": ["
              "{\"name\": \"words\", \"type\": \"list\", \"nullable\": true, \"element\": {\"type\": \"string\"}},"
              "{\"name\": \"id\", \"type\": \"int64\"}]}}");
    CALL("process", PART("rows", 3, NO_NULLS, BYTES(0x03), INTS(0, 1, 3, 3), NO_NULLS, INTS(0, 1, 2, 3), TEXT("abc"),
                         NO_NULLS, INTS(2, 0, 4)));
    CHECK(has(PART("out:", 2, NO_NULLS, BYTES(0x01), INTS(0, 1, 1), NO_NULLS, INTS(0, 1), TEXT("a"), NO_NULLS,
                   INTS(-2, -4), NO_NULLS, INTS(1, 2))));
}
