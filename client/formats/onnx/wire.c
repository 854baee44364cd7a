#include "client/formats/onnx/wire.h"

#include "client/formats/format.h"

#include <string.h>

static bool varint_take(uint64_t *value, struct cursor *cursor)
{
    *value = 0;
    for (size_t i = 0; i < cursor_left(cursor) && i < 10; i++) {
        *value |= (uint64_t)(cursor->next[i] & 0x7f) << (7 * i);
        if (cursor->next[i] < 0x80)
            return cursor_take(cursor, i + 1);
    }
    return false;
}

bool field_take(struct field *field, struct cursor *message)
{
    struct cursor rest = *message;
    uint64_t tag, size = 0;
    if (!varint_take(&tag, &rest) || tag >> 3 == 0)
        return false;
    *field = (struct field){.number = tag >> 3, .type = (enum wire_type)(tag & 7)};
    if (field->type == WIRE_BYTES && !varint_take(&size, &rest))
        return false;
    if (field->type == WIRE_FIXED32 || field->type == WIRE_FIXED64)
        size = field->type == WIRE_FIXED32 ? 4 : 8;
    else if (field->type != WIRE_BYTES && field->type != WIRE_VARINT)
        return false;
    field->bytes.next = rest.next;
    if (field->type == WIRE_VARINT ? !varint_take(&field->value, &rest) : !cursor_take(&rest, size))
        return false;
    field->bytes.end = message->next = rest.next;
    return true;
}

bool repeated_take(uint64_t *value, struct repeated *repeated)
{
    for (struct field field; repeated->run.next == repeated->run.end;) {
        if (!field_take(&field, &repeated->message))
            return false;
        if (field.number == repeated->number)
            repeated->run = field.bytes;
    }
    if (repeated->fixed_bytes == 0)
        return varint_take(value, &repeated->run);
    const unsigned char *bytes = cursor_take(&repeated->run, (uint64_t)repeated->fixed_bytes);
    *value = bytes ? little_endian_get(bytes, (size_t)repeated->fixed_bytes) : 0;
    return bytes;
}

bool bytes_are(struct cursor bytes, const char *text)
{
    return cursor_left(&bytes) == strlen(text) && memcmp(bytes.next, text, strlen(text)) == 0;
}
