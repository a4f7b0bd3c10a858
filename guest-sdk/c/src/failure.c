#include "failure.h"
#include "column.h"
#include "json.h"

#include <stdio.h>

CD_NULLABLE(optional_text, cd_string);
CD_ROW(item_error, (int32_t, index), (cd_string, message), (optional_text, class), (optional_text, stack));
CD_LIST(item_errors, item_error);

size_t cd_current_item = CD_NO_ITEM;

static item_error latest;
static item_errors errors;

/// The length of the UTF-8 sequence at the start of `bytes`, or 0 if there is none.
static size_t sequence_length(const uint8_t *bytes, size_t left) {
    static const uint32_t SMALLEST[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80) return 1;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > left) return 0;
    uint32_t code = bytes[0] & 0x7fu >> length;
    for (size_t at = 1; at < length; at++) {
        if (bytes[at] >> 6 != 2) return 0;
        code = code << 6 | (bytes[at] & 0x3f);
    }
    return code < SMALLEST[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

cd_string cd_mend_utf8(cd_string text) {
    cd_buffer mended = {0};
    size_t copied = 0;
    for (size_t at = 0, length; at < text.length; at += length ? length : 1) {
        length = sequence_length((const uint8_t *)text.data + at, text.length - at);
        if (length > 0) continue;
        cd_append(&mended, text.data + copied, at - copied);
        cd_append_text(&mended, "\xef\xbf\xbd");
        copied = at + 1;
    }
    if (copied == 0) return text;
    cd_append(&mended, text.data + copied, text.length - copied);
    return cd_buffer_text(&mended);
}

static void record(const char *file, int line, const char *class_name, const char *format, va_list arguments) {
    latest = (item_error){.message = cd_mend_utf8(cd_vformat(format, arguments))};
    if (class_name) latest.class = (optional_text){cd_mend_utf8(cd_format("%s", class_name)), true};
    if (file) (void)cd_trace_(file, line);
}

cd_status cd_fail_(const char *file, int line, const char *class_name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(file, line, class_name, format, arguments);
    va_end(arguments);
    return CD_FAILED;
}

cd_status cd_trace_(const char *file, int line) {
    cd_string below = latest.stack.present ? cd_format("%.*s\n", CD_SHOW(latest.stack.value)) : CD_STRING("");
    latest.stack = (optional_text){cd_format("%.*s%s:%d", CD_SHOW(below), file, line), true};
    return CD_FAILED;
}

static item_error take_latest(void) {
    item_error taken = latest;
    latest = (item_error){0};
    if (!taken.message.data) taken.message = CD_STRING("the function failed without calling CD_FAIL");
    taken.index = cd_current_item == CD_NO_ITEM ? -1 : (int32_t)cd_current_item;
    return taken;
}

static cd_buffer as_json(item_error failure) {
    cd_buffer json = {0};
    cd_append_text(&json, "{\"message\":");
    cd_write_string(&json, failure.message);
    if (failure.class.present) cd_write_member(&json, "class", cd_format("%.*s", CD_SHOW(failure.class.value)).data);
    if (failure.stack.present) cd_write_member(&json, "stack", failure.stack.value.data);
    if (failure.index >= 0) cd_append_text(&json, cd_format(",\"index\":%d", failure.index).data);
    cd_append_text(&json, "}");
    return json;
}

void cd_fail_item(void) {
    CD_PUSH(&errors, take_latest());
}

void cd_reply_failures(cd_status status, cd_parts *reply) {
    cd_current_item = CD_NO_ITEM;
    if (status != CD_OK) {
        cd_buffer json = as_json(take_latest());
        reply->length = 0;
        cd_reply_document(reply, "failure", &json);
    } else if (errors.length > 0) {
        cd_column column = cd_new_column(CD_TYPE(item_error));
        cd_encode(&column, errors.items, errors.length);
        cd_reply_column(reply, "errors", &column);
    }
    latest = (item_error){0};
    errors = (item_errors){0};
}

void cd_panic_(const char *file, int line, const char *class_name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(file, line, class_name, format, arguments);
    va_end(arguments);
    cd_buffer json = as_json(take_latest());
    fflush(NULL);
    cd_host_panic(cd_buffer_text(&json));
}
