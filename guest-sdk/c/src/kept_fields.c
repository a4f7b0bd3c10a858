// `keeps_fields`: carries the fields that a function does not know from its input to its main output.
#include "failure.h"
#include "types.h"

cd_status cd_widen(const cd_function *function, const cd_any *offered_json, cd_widened *widened) {
    const cd_type *input = function->input_, *output = function->output_, *offered;
    if (input->kind != CD_KIND_ROW || output->kind != CD_KIND_ROW || function->accumulator_) {
        return CD_REFUSE("`keeps_fields` is for a map, a flat-map or a DoFn from one CD_ROW to another");
    }
    CD_PASS(cd_read_type(offered_json, &offered));
    if (offered->kind == CD_KIND_NULLABLE) offered = offered->element;
    if (offered->kind != CD_KIND_ROW) {
        return CD_REFUSE("`keeps_fields` needs rows with typed fields, not `%s`; take open rows as a `cd_any`",
                         cd_type_name(offered));
    }

    cd_field *inputs = cd_alloc(offered->field_count + input->field_count, sizeof *inputs);
    cd_field *outputs = cd_alloc(offered->field_count + output->field_count, sizeof *outputs);
    *widened = (cd_widened){.input = *input, .output = *output};
    size_t input_count = 0, output_count = 0;
    for (size_t at = 0; at < offered->field_count; at++) {
        cd_field field = offered->fields[at];
        const cd_field *declared = cd_find_field(input, field.name), *replaced = cd_find_field(output, field.name);
        field = declared ? *declared : (cd_field){field.name, field.type, cd_add_slot(&widened->input, field.type)};
        inputs[input_count++] = field;
        if (!replaced) {
            cd_move move = {field.offset, cd_add_slot(&widened->output, field.type), field.type->size};
            CD_PUSH(&widened->moves, move);
            field.offset = move.to;
        }
        outputs[output_count++] = replaced ? *replaced : field;
    }
    // A declared input that the rows lack stays in the type, so that the host can say what is wrong.
    for (size_t at = 0; at < input->field_count; at++) {
        if (!cd_find_field(offered, input->fields[at].name)) inputs[input_count++] = input->fields[at];
    }
    for (size_t at = 0; at < output->field_count; at++) {
        if (!cd_find_field(offered, output->fields[at].name)) outputs[output_count++] = output->fields[at];
    }
    widened->input.fields = inputs;
    widened->input.field_count = input_count;
    widened->output.fields = outputs;
    widened->output.field_count = output_count;
    return CD_OK;
}

void cd_copy_kept_fields(const cd_widened *widened, const void *row, void *result) {
    for (size_t at = 0; at < widened->moves.length; at++) {
        cd_move move = widened->moves.items[at];
        memcpy((uint8_t *)result + move.to, (const uint8_t *)row + move.from, move.size);
    }
}
