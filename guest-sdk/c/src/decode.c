#include "cbor.h"
#include "column.h"

static bool bit(cd_bytes bits, size_t index) {
    return bits.data[index / 8] >> index % 8 & 1;
}

static bool is_present(cd_bytes validity, size_t index) {
    return validity.length == 0 || bit(validity, index);
}

/// With a constant `size`, each copy is one load and one store.
static inline void spread(cd_bytes column, size_t size, size_t count, uint8_t *values, size_t stride) {
    for (size_t at = 0; at < count; at++) memcpy(values + at * stride, column.data + at * size, size);
}

static const cd_bytes *decode_fields(const cd_type *row, const cd_bytes *buffers, size_t count, uint8_t *values,
                                     size_t stride) {
    for (size_t at = 0; at < row->field_count; at++) {
        buffers = cd_decode(row->fields[at].type, buffers, count, values + row->fields[at].offset, stride);
    }
    return buffers;
}

static const cd_bytes *decode_sequences(const cd_type *type, const cd_bytes *buffers, size_t count, uint8_t *values,
                                        size_t stride) {
    size_t total = cd_offset(buffers[1], count), size = type->element->size;
    uint8_t *items = cd_alloc(total + 1, size);
    for (size_t at = 0; at < count; at++) {
        size_t start = cd_offset(buffers[1], at);
        cd_sequence sequence = {items + start * size, cd_offset(buffers[1], at + 1) - start, 0};
        memcpy(values + at * stride, &sequence, sizeof sequence);
    }
    return (type->kind == CD_KIND_DICT ? decode_fields : cd_decode)(type->element, buffers + 2, total, items, size);
}

const cd_bytes *cd_decode(const cd_type *type, const cd_bytes *buffers, size_t count, uint8_t *values, size_t stride) {
    switch (type->kind) {
    case CD_KIND_NULLABLE:
        for (size_t at = 0; at < count; at++) values[at * stride + type->element->size] = is_present(buffers[0], at);
        return cd_decode(type->element, buffers, count, values, stride);
    case CD_KIND_ROW: return decode_fields(type, buffers + 1, count, values, stride);
    case CD_KIND_LIST:
    case CD_KIND_DICT: return decode_sequences(type, buffers, count, values, stride);
    case CD_KIND_BOOL:
        for (size_t at = 0; at < count; at++) values[at * stride] = bit(buffers[1], at);
        return buffers + 2;
    case CD_KIND_STRING:
    case CD_KIND_BYTES: {
        cd_bytes offsets = buffers[1], data = buffers[2];
        for (size_t at = 0; at < count; at++) {
            size_t start = cd_offset(offsets, at);
            cd_bytes view = {data.data + start, cd_offset(offsets, at + 1) - start};
            memcpy(values + at * stride, &view, sizeof view);
        }
        return buffers + 3;
    }
    case CD_KIND_ANY:
        for (size_t at = 0; at < count; at++) {
            size_t start = cd_offset(buffers[1], at);
            const uint8_t *cbor = buffers[2].data + start;
            if (!is_present(buffers[0], at) || start == cd_offset(buffers[1], at + 1)) continue;
            *(cd_any *)(values + at * stride) = cd_read_cbor(&cbor);
        }
        return buffers + 3;
    default:
        if (type->size == 4) spread(buffers[1], 4, count, values, stride);
        if (type->size == 8) spread(buffers[1], 8, count, values, stride);
        if (type->size == 16) spread(buffers[1], 16, count, values, stride);
        return buffers + 2;
    }
}

void *cd_decode_all(const cd_type *type, const cd_bytes *buffers, size_t count) {
    // One to spare, so that the fields of an empty array still have addresses.
    uint8_t *values = cd_alloc(count + 1, type->size);
    cd_decode(type, buffers, count, values, type->size);
    return values;
}
