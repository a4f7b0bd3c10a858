// The host's services: logs, counters, the clock, random bytes and files.
#include "failure.h"
#include "instance.h"

enum { MOST_COUNTERS = 32, MOST_RANDOM_BYTES = 65536, MOST_FILE_BYTES = 1 << 20 };

static struct {
    const char *name;
    int64_t sum;
} counters[MOST_COUNTERS];
static size_t counter_count;

void cd_log(cd_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cd_host_log(level, cd_mend_utf8(cd_vformat(format, arguments)));
    va_end(arguments);
}

void cd_flush_counters(void) {
    for (size_t at = 0; at < counter_count; at++) {
        cd_host_count(cd_mend_utf8(cd_from_cstr(counters[at].name)), counters[at].sum);
    }
    counter_count = 0;
}

void cd_count(const char *name, int64_t amount) {
    for (size_t at = 0; at < counter_count; at++) {
        if (strcmp(counters[at].name, name) != 0) continue;
        if (__builtin_add_overflow(counters[at].sum, amount, &counters[at].sum)) {
            counters[at].sum = amount < 0 ? INT64_MIN : INT64_MAX;
        }
        return;
    }
    if (counter_count == MOST_COUNTERS) cd_flush_counters();
    counters[counter_count].name = cd_format("%s", name).data;
    counters[counter_count++].sum = amount;
}

cd_timestamp cd_now(void) {
    return (cd_timestamp){cd_host_now()};
}

void cd_random(void *buffer, size_t length) {
    for (size_t done = 0; done < length; done += MOST_RANDOM_BYTES) {
        cd_host_random((uint8_t *)buffer + done, length - done < MOST_RANDOM_BYTES ? length - done : MOST_RANDOM_BYTES);
    }
}

cd_status cd_file_size(const char *name, uint64_t *size) {
    if (cd_host_file_size(cd_mend_utf8(cd_from_cstr(name)), size)) return CD_OK;
    return cd_fail_(NULL, 0, "FileError", "there is no file `%s` under `fn.files`", name);
}

cd_status cd_read_at(const char *name, uint64_t offset, void *buffer, size_t *length) {
    size_t wanted = *length;
    for (*length = 0; *length < wanted;) {
        size_t piece = wanted - *length < MOST_FILE_BYTES ? wanted - *length : MOST_FILE_BYTES;
        const char *error = cd_host_read_file(cd_from_cstr(name), offset + *length, (char *)buffer + *length, &piece);
        if (error) return cd_fail_(NULL, 0, "FileError", "cannot read `%s`: %s", name, error);
        if (piece == 0) break;
        *length += piece;
    }
    return CD_OK;
}

cd_status cd_read_file(const char *name, char **contents, size_t *length) {
    uint64_t size;
    CD_PASS(cd_file_size(name, &size));
    char *buffer = size < SIZE_MAX ? malloc((size_t)size + 1) : NULL;
    if (!buffer) return cd_fail_(NULL, 0, "FileError", "the file `%s` does not fit in memory", name);
    *length = (size_t)size;
    if (cd_read_at(name, 0, buffer, length) != CD_OK) {
        free(buffer);
        return CD_FAILED;
    }
    buffer[*length] = '\0';
    *contents = buffer;
    return CD_OK;
}
