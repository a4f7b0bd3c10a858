#include "cbor.h"
#include "column.h"

static cd_buffer *encode(const cd_type *type, cd_buffer *buffers, size_t count, const uint8_t *values, size_t stride);

size_t cd_buffer_count(const cd_type *type) {
    size_t count = 1;
    switch (type->kind) {
    case CD_KIND_NULLABLE: return cd_buffer_count(type->element);
    case CD_KIND_LIST: return 2 + cd_buffer_count(type->element);
    // Entries have no validity buffer of their own.
    case CD_KIND_DICT: return 1 + cd_buffer_count(type->element);
    case CD_KIND_STRING:
    case CD_KIND_BYTES:
    case CD_KIND_ANY: return 3;
    case CD_KIND_ROW:
        for (size_t at = 0; at < type->field_count; at++) count += cd_buffer_count(type->fields[at].type);
        return count;
    default: return 2;
    }
}

static void push_bit(cd_buffer *bits, bool bit) {
    if (bits->bits % 8 == 0) *cd_extend(bits, 1) = 0;
    bits->data[bits->length - 1] |= (uint8_t)(bit << bits->bits++ % 8);
}

/// With a constant `size`, each copy is one load and one store.
static inline void gather(cd_buffer *column, size_t size, size_t count, const uint8_t *values, size_t stride) {
    uint8_t *packed = cd_extend(column, count * size);
    for (size_t at = 0; at < count; at++) memcpy(packed + at * size, values + at * stride, size);
}

/// Returns the last offset, after writing the first if there is none.
static uint32_t open_offsets(cd_buffer *offsets) {
    uint32_t last = 0;
    if (offsets->length == 0) cd_append(offsets, &last, sizeof last);
    memcpy(&last, offsets->data + offsets->length - sizeof last, sizeof last);
    return last;
}

/// Writes the offsets of strings or lists, which both start with a pointer and a length. Returns the lengths' sum.
static size_t encode_lengths(cd_buffer *offsets, size_t count, const uint8_t *values, size_t stride) {
    uint32_t start = open_offsets(offsets);
    uint64_t end = start;
    uint8_t *ends = cd_extend(offsets, count * sizeof start);
    for (size_t at = 0; at < count; at++) {
        cd_bytes view;
        memcpy(&view, values + at * stride, sizeof view);
        end += view.length;
        memcpy(ends + at * sizeof start, &(uint32_t){(uint32_t)end}, sizeof start);
    }
    if (end > INT32_MAX) cd_panic_(NULL, 0, "panic", "a result has a string or a list with a length beyond 2^31");
    return (size_t)(end - start);
}

static void encode_strings(cd_buffer *buffers, size_t count, const uint8_t *values, size_t stride) {
    uint8_t *data = cd_extend(&buffers[2], encode_lengths(&buffers[1], count, values, stride));
    for (size_t at = 0; at < count; at++) {
        cd_bytes view;
        memcpy(&view, values + at * stride, sizeof view);
        cd_copy(data, view.data, view.length);
        data += view.length;
    }
}

static cd_buffer *encode_fields(const cd_type *row, cd_buffer *buffers, size_t count, const uint8_t *values,
                                size_t stride) {
    for (size_t at = 0; at < row->field_count; at++) {
        buffers = encode(row->fields[at].type, buffers, count, count ? values + row->fields[at].offset : NULL, stride);
    }
    return buffers;
}

static cd_buffer *encode_sequences(const cd_type *type, cd_buffer *buffers, size_t count, const uint8_t *values,
                                   size_t stride) {
    __typeof__(&encode) encode_items = type->kind == CD_KIND_DICT ? encode_fields : encode;
    encode_lengths(&buffers[1], count, values, stride);
    if (count == 0) return encode_items(type->element, buffers + 2, 0, NULL, 0);
    cd_buffer *next = NULL;
    for (size_t at = 0; at < count; at++) {
        cd_sequence sequence;
        memcpy(&sequence, values + at * stride, sizeof sequence);
        next = encode_items(type->element, buffers + 2, sequence.length, sequence.items, type->element->size);
    }
    return next;
}

/// A null's `value` may hold anything, so zeroes stand in for it.
static cd_buffer *encode_nullable(const cd_type *type, cd_buffer *buffers, size_t count, const uint8_t *values,
                                  size_t stride) {
    size_t size = type->element->size, at = 0;
    const uint8_t *zeroes = NULL;
    cd_buffer *next;
    do {
        size_t start = at;
        bool is_present = count == 0 || values[at * stride + size];
        for (; at < count && values[at * stride + size] == is_present; at++) push_bit(&buffers[0], is_present);
        if (!is_present && !zeroes) zeroes = cd_alloc(1, size);
        next = is_present ? encode(type->element, buffers, at - start, count ? values + start * stride : NULL, stride)
                          : encode(type->element, buffers, at - start, zeroes, 0);
    } while (at < count);
    return next;
}

/// Returns the first buffer of the next column.
static cd_buffer *encode(const cd_type *type, cd_buffer *buffers, size_t count, const uint8_t *values, size_t stride) {
    switch (type->kind) {
    case CD_KIND_NULLABLE: return encode_nullable(type, buffers, count, values, stride);
    case CD_KIND_ROW: return encode_fields(type, buffers + 1, count, values, stride);
    case CD_KIND_LIST:
    case CD_KIND_DICT: return encode_sequences(type, buffers, count, values, stride);
    case CD_KIND_STRING:
    case CD_KIND_BYTES: encode_strings(buffers, count, values, stride); return buffers + 3;
    case CD_KIND_BOOL:
        for (size_t at = 0; at < count; at++) push_bit(&buffers[1], values[at * stride]);
        return buffers + 2;
    case CD_KIND_ANY:
        open_offsets(&buffers[1]);
        for (size_t at = 0; at < count; at++) {
            cd_write_cbor(&buffers[2], (const cd_any *)(values + at * stride));
            cd_append(&buffers[1], &(uint32_t){(uint32_t)buffers[2].length}, sizeof(uint32_t));
        }
        return buffers + 3;
    default:
        if (type->size == 4) gather(&buffers[1], 4, count, values, stride);
        if (type->size == 8) gather(&buffers[1], 8, count, values, stride);
        if (type->size == 16) gather(&buffers[1], 16, count, values, stride);
        return buffers + 2;
    }
}

cd_column cd_new_column(const cd_type *type) {
    size_t count = cd_buffer_count(type);
    cd_column column = {type, 0, count, cd_alloc(count, sizeof(cd_buffer))};
    // Even an empty column has its first offsets.
    cd_encode(&column, NULL, 0);
    return column;
}

void cd_encode(cd_column *column, const void *values, size_t count) {
    encode(column->type, column->buffers, count, values, column->type->size);
    column->rows += count;
}

void cd_clear_column(cd_column *column) {
    for (size_t at = 0; at < column->buffer_count; at++) column->buffers[at].length = column->buffers[at].bits = 0;
    column->rows = 0;
}
