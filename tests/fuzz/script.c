// Reads scripts, and mutates them a line or a field at a time, since few changes of bytes leave a
// packet that still parses. Fields are found through protobuf-c's tables, so new ones need no code.
#include "tests/fuzz/script.h"

#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

enum {
    HEADER_BYTES = 3,
    MAX_VALUES = 512,
    MAX_REPEATS = 20, // a few more than the highest rank
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

// A field, or an element of a repeated one. With a NULL place, the repeated field itself.
struct value {
    ProtobufCMessage *message;
    const ProtobufCFieldDescriptor *field;
    void *place;
};

struct values {
    int count;
    struct value all[MAX_VALUES];
};

int script_read(struct line *lines, const uint8_t *data, size_t size)
{
    int count = 0;
    for (size_t at = 0; at + HEADER_BYTES < size && count < SCRIPT_MAX_LINES; count++) {
        size_t length = (data[at + 1] | (size_t)data[at + 2] << 8) % SCRIPT_MAX_PACKET;
        size_t left = size - at - HEADER_BYTES;
        lines[count] = (struct line){.waits = !(data[at] & 1),
                                     .cargo = (enum cargo)((data[at] >> 1) % CARGO_COUNT),
                                     .size = length < left ? length : left,
                                     .bytes = data + at + HEADER_BYTES};
        at += HEADER_BYTES + lines[count].size;
    }
    return count;
}

// Leaves out the lines for which there is no room.
static size_t script_write(uint8_t *data, size_t room, const struct line *lines, int count)
{
    size_t at = 0;
    for (const struct line *line = lines; line < lines + count; line++) {
        if (at + HEADER_BYTES + line->size > room)
            break;
        data[at++] = (uint8_t)(line->cargo << 1 | !line->waits);
        data[at++] = (uint8_t)line->size;
        data[at++] = (uint8_t)(line->size >> 8);
        memcpy(data + at, line->bytes, line->size);
        at += line->size;
    }
    return at;
}

static void *member_find(ProtobufCMessage *message, unsigned offset)
{
    return (char *)message + offset;
}

// Of a number; 0 for anything else.
static size_t field_width(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return 0;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return 8;
    default:
        return 4;
    }
}

static void values_add(struct values *values, struct value value)
{
    if (values->count < MAX_VALUES)
        values->all[values->count++] = value;
}

// The numbers and lists of numbers. Text and bytes are left to the changes of whole packets.
static void values_collect(struct values *values, ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (unsigned index = 0; index < type->n_fields; index++) {
        const ProtobufCFieldDescriptor *field = &type->fields[index];
        void *quantifier = member_find(message, field->quantifier_offset);
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(uint32_t *)quantifier != field->id)
            continue;
        char *place = member_find(message, field->offset);
        size_t count = 1, width = field_width(field);
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)quantifier;
            place = *(char **)place;
            if (width > 0)
                values_add(values, (struct value){message, field, NULL});
        }
        for (size_t i = 0; i < count; i++) {
            if (width > 0)
                values_add(values, (struct value){message, field, place + i * width});
            else if (field->type == PROTOBUF_C_TYPE_MESSAGE && ((ProtobufCMessage **)place)[i])
                values_collect(values, ((ProtobufCMessage **)place)[i]);
        }
    }
}

void script_resolve_handles(ProtobufCMessage *message, const uint64_t *handles, int count)
{
    static struct values values;
    values.count = 0;
    values_collect(&values, message);
    for (const struct value *value = values.all; value < values.all + values.count; value++) {
        uint64_t *number = value->place;
        const char *name = value->field->name;
        if ((strcmp(name, "handle") == 0 || strcmp(name, "state") == 0) && *number >= 1 &&
            *number <= (uint64_t)count)
            *number = handles[*number - 1];
    }
}

static unsigned draw(unsigned *seed, unsigned limit)
{
    return (unsigned)rand_r(seed) % limit;
}

static void number_mutate(void *place, size_t width, unsigned *seed)
{
    uint64_t number = 0;
    memcpy(&number, place, width);
    switch (draw(seed, 6)) {
    case 0:
        number += (uint64_t)draw(seed, 9) - 4;
        break;
    case 1:
        number = -number;
        break;
    case 2:
        number = (UINT64_C(1) << draw(seed, 64)) - draw(seed, 2);
        break;
    case 3:
        LLVMFuzzerMutate((uint8_t *)&number, width, width);
        break;
    default:
        number = draw(seed, draw(seed, 2) ? 5 : 24);
    }
    memcpy(place, &number, width);
}

static void list_resize(const struct value *list, unsigned *seed)
{
    size_t *count = member_find(list->message, list->field->quantifier_offset);
    char **numbers = member_find(list->message, list->field->offset);
    size_t width = field_width(list->field);
    size_t wanted = draw(seed, draw(seed, 4) ? 5 : MAX_REPEATS);
    *numbers = realloc(*numbers, MAX_REPEATS * width);
    FUZZ_REQUIRE(*numbers);
    for (; *count < wanted; ++*count)
        memcpy(*numbers + *count * width, &(uint64_t){draw(seed, 4)}, width);
    *count = wanted;
}

// The new packet goes into `bytes`.
static void line_mutate(struct line *line, uint8_t *bytes, unsigned *seed)
{
    static struct values values;
    values.count = 0;
    Axfold__Request *request = axfold__request__unpack(NULL, line->size, line->bytes);
    if (request && draw(seed, 4))
        values_collect(&values, &request->base);
    if (values.count > 0) {
        const struct value *value = &values.all[draw(seed, (unsigned)values.count)];
        if (value->place)
            number_mutate(value->place, field_width(value->field), seed);
        else
            list_resize(value, seed);
    }
    if (values.count > 0 && axfold__request__get_packed_size(request) < SCRIPT_MAX_PACKET) {
        line->size = axfold__request__pack(request, bytes);
    } else {
        memcpy(bytes, line->bytes, line->size);
        line->size = LLVMFuzzerMutate(bytes, line->size, SCRIPT_MAX_PACKET - 1);
    }
    line->bytes = bytes;
    if (request)
        axfold__request__free_unpacked(request, NULL);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static uint8_t original[SCRIPT_MAX_LINES * SCRIPT_MAX_PACKET], packet[SCRIPT_MAX_PACKET];
    struct line lines[SCRIPT_MAX_LINES + 1];
    size = size < sizeof original ? size : sizeof original;
    memcpy(original, data, size);
    int count = script_read(lines, original, size);
    if (count == 0)
        return LLVMFuzzerMutate(data, size, room);

    struct line *line = &lines[draw(&seed, (unsigned)count)], *end = lines + count;
    switch (draw(&seed, 16)) {
    case 0:
        line->waits = !line->waits;
        break;
    case 1:
        line->cargo = (enum cargo)draw(&seed, CARGO_COUNT);
        break;
    case 2:
        memmove(line, line + 1, (size_t)(end - line - 1) * sizeof *line);
        count--;
        break;
    case 3:
        memmove(line + 1, line, (size_t)(end - line) * sizeof *line);
        *line = lines[draw(&seed, (unsigned)++count)];
        break;
    default:
        line_mutate(line, packet, &seed);
    }
    return script_write(data, room, lines, count);
}
