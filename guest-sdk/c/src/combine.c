// The `add`, `merge` and `extract` operations.
//
// An accumulator is encoded as a column of one value: each buffer, after its length as a base-128 varint.
#include "failure.h"
#include "instance.h"

/// The list's own validity and offsets come before the elements of `groups`.
enum { GROUP_OFFSETS = 1, GROUP_ELEMENTS = 2 };

typedef struct {
    cd_column scratch;
    cd_buffer packed;
    cd_bytes *views;
    cd_column accumulators;
} packer;

static packer new_packer(void) {
    cd_column scratch = cd_new_column(cd_bound.function->accumulator_);
    return (packer){scratch, {0}, cd_alloc(scratch.buffer_count, sizeof(cd_bytes)), cd_new_column(CD_TYPE(cd_bytes))};
}

static void pack(packer *packer, void *accumulator) {
    if (cd_bound.function->compact) cd_bound.function->compact(accumulator);
    cd_clear_column(&packer->scratch);
    cd_encode(&packer->scratch, accumulator, 1);
    packer->packed.length = 0;
    for (size_t at = 0; at < packer->scratch.buffer_count; at++) {
        const cd_buffer *buffer = &packer->scratch.buffers[at];
        size_t length = buffer->length;
        for (; length > 0x7f; length >>= 7) *cd_extend(&packer->packed, 1) = (uint8_t)(length | 0x80);
        *cd_extend(&packer->packed, 1) = (uint8_t)length;
        cd_append(&packer->packed, buffer->data, buffer->length);
    }
    cd_encode(&packer->accumulators, &(cd_bytes){packer->packed.data, packer->packed.length}, 1);
}

static void unpack(packer *packer, cd_bytes packed, void *accumulator) {
    const uint8_t *next = packed.data;
    for (size_t at = 0; at < packer->scratch.buffer_count; at++) {
        size_t length = 0;
        int shift = 0;
        do length |= (size_t)(*next & 0x7f) << 7 * shift++;
        while (*next++ & 0x80);
        packer->views[at] = (cd_bytes){next, length};
        next += length;
    }
    const cd_type *type = packer->scratch.type;
    cd_decode(type, packer->views, 1, memset(accumulator, 0, type->size), type->size);
}

static const void *decode_elements(const cd_part *groups, const cd_type *type) {
    return cd_decode_all(type, groups->buffers + GROUP_ELEMENTS,
                         cd_offset(groups->buffers[GROUP_OFFSETS], groups->rows));
}

void cd_add(cd_parts request, cd_parts *reply) {
    const cd_function *function = cd_bound.function;
    const cd_part *groups = cd_require(request, "groups");
    const uint8_t *values = decode_elements(groups, function->input_);
    packer packer = new_packer();
    void *accumulator = cd_alloc(1, function->accumulator_->size);
    for (size_t group = 0, at = 0; group < groups->rows; group++) {
        memset(accumulator, 0, function->accumulator_->size);
        if (function->create) function->create(accumulator);
        for (size_t end = cd_offset(groups->buffers[GROUP_OFFSETS], group + 1); at < end; at++) {
            cd_current_item = at;
            if (function->add_(values + at * function->input_->size, accumulator) != CD_OK) cd_fail_item();
        }
        cd_current_item = CD_NO_ITEM;
        pack(&packer, accumulator);
    }
    cd_reply_column(reply, "accumulators", &packer.accumulators);
}

void cd_merge(cd_parts request, cd_parts *reply) {
    const cd_function *function = cd_bound.function;
    const cd_part *groups = cd_require(request, "groups");
    const cd_bytes *packed = decode_elements(groups, CD_TYPE(cd_bytes));
    packer packer = new_packer();
    void *merged = cd_alloc(1, function->accumulator_->size), *other = cd_alloc(1, function->accumulator_->size);
    for (size_t group = 0; group < groups->rows; group++) {
        cd_current_item = group;
        size_t at = cd_offset(groups->buffers[GROUP_OFFSETS], group);
        size_t end = cd_offset(groups->buffers[GROUP_OFFSETS], group + 1);
        cd_status status = CD_OK;
        unpack(&packer, packed[at], merged);
        while (status == CD_OK && ++at < end) {
            unpack(&packer, packed[at], other);
            status = function->merge_(other, merged);
        }
        if (status == CD_OK) {
            pack(&packer, merged);
        } else {
            cd_fail_item();
            cd_encode(&packer.accumulators, &(cd_bytes){0}, 1);
        }
    }
    cd_reply_column(reply, "accumulators", &packer.accumulators);
}

void cd_extract(cd_parts request, cd_parts *reply) {
    const cd_function *function = cd_bound.function;
    const cd_part *accumulators = cd_require(request, "accumulators");
    const cd_bytes *packed = cd_decode_all(CD_TYPE(cd_bytes), accumulators->buffers, accumulators->rows);
    packer packer = new_packer();
    cd_column results = cd_new_column(function->output_);
    void *accumulator = cd_alloc(1, function->accumulator_->size), *result = cd_alloc(1, function->output_->size);
    for (size_t at = 0; at < accumulators->rows; at++) {
        cd_current_item = at;
        unpack(&packer, packed[at], accumulator);
        if (function->map_(accumulator, memset(result, 0, function->output_->size)) == CD_OK) {
            cd_encode(&results, result, 1);
        } else {
            cd_fail_item();
        }
    }
    cd_reply_column(reply, "out:", &results);
}
