// A stack machine for the opcodes of protocols 1 to 5, as Python's pickletools documents them.
#include "client/formats/pytorch/pickle.h"

#include "client/formats/format.h"

#include <stdlib.h>
#include <string.h>

enum opcode {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    POP = '0',
    POP_MARK = '1',
    DUP = '2',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    INT = 'I',
    BININT = 'J',
    BININT1 = 'K',
    LONG = 'L',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    DICT = 'd',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    LIST = 'l',
    OBJ = 'o',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    NEWOBJ,
    EXT1,
    EXT2,
    EXT4,
    TUPLE1,
    TUPLE2,
    TUPLE3,
    NEWTRUE,
    NEWFALSE,
    LONG1,
    LONG4,
    SHORT_BINUNICODE,
    BINUNICODE8,
    BINBYTES8,
    EMPTY_SET,
    ADDITEMS,
    FROZENSET,
    NEWOBJ_EX,
    STACK_GLOBAL,
    MEMOIZE,
    FRAME,
    BYTEARRAY8,
    NEXT_BUFFER,
    READONLY_BUFFER
};

// Once it has failed, its functions do no more harm, so an opcode need not check each step.
struct machine {
    struct pickle *pickle;
    struct cursor *cursor;
    const unsigned char *start;
    struct pickled_list stack, marks, memo;
    int64_t room; // of the limit
    struct failure *failure;
    bool failed;
};

static void machine_refuse(struct machine *machine, const char *fault)
{
    if (!machine->failed)
        failure_set(machine->failure, "its pickle is damaged at byte %td: %s",
                    machine->cursor->next - machine->start, fault);
    machine->failed = true;
}

static bool room_take(struct machine *machine, size_t bytes)
{
    machine->room -= (int64_t)bytes;
    if (machine->room < 0 && !machine->failed)
        machine->failed = !failure_set(machine->failure,
                                       "its pickle has more objects than fit the limit of %d bytes",
                                       PICKLE_MEMORY_LIMIT);
    return !machine->failed;
}

static void *memory_check(struct machine *machine, void *memory)
{
    if (!memory)
        machine->failed = !failure_no_memory(machine->failure);
    return memory;
}

static void list_extend(struct machine *machine, struct pickled_list *list,
                        const struct pickled *values, uint32_t count)
{
    if (count > list->capacity - list->count) {
        const uint32_t capacity = list->count + (count > list->count ? count : list->count);
        struct pickled *larger =
            room_take(machine, (capacity - list->capacity) * sizeof *values)
                ? memory_check(machine, reallocarray(list->values, capacity, sizeof *values))
                : NULL;
        if (!larger)
            return;
        list->values = larger;
        list->capacity = capacity;
    }
    for (uint32_t i = 0; i < count; i++)
        list->values[list->count++] = values[i];
}

// ---- Operands

static const unsigned char *bytes_take(struct machine *machine, uint64_t size)
{
    const unsigned char *bytes = cursor_take(machine->cursor, size);
    if (!bytes)
        machine_refuse(machine, "it ends early, so the file may be truncated");
    return bytes;
}

static uint64_t unsigned_take(struct machine *machine, size_t size)
{
    const unsigned char *bytes = bytes_take(machine, size);
    return bytes ? little_endian_get(bytes, size) : 0;
}

static struct pickled integer_of(int64_t integer)
{
    return (struct pickled){.kind = PICKLED_INTEGER, .integer = integer};
}

static struct pickled signed_take(struct machine *machine, uint64_t size)
{
    const unsigned char *bytes = bytes_take(machine, size);
    if (!bytes || size > sizeof(int64_t))
        return (struct pickled){.kind = PICKLED_OTHER};
    const uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    return integer_of((int64_t)((little_endian_get(bytes, size) ^ sign) - sign));
}

static struct pickled real_take(struct machine *machine)
{
    struct pickled value = {.kind = PICKLED_REAL};
    memcpy(&value.real, &(uint64_t){__builtin_bswap64(unsigned_take(machine, 8))}, sizeof(double));
    return value;
}

static struct pickled text_take(struct machine *machine, uint64_t size)
{
    const unsigned char *bytes = bytes_take(machine, size);
    if (!bytes || size > INT32_MAX)
        return (struct pickled){.kind = PICKLED_OTHER};
    return (struct pickled){
        .kind = PICKLED_TEXT, .size = (uint32_t)size, .text = (const char *)bytes};
}

static struct pickled line_take(struct machine *machine)
{
    const struct cursor *cursor = machine->cursor;
    const size_t most = cursor_left(cursor) < NAME_LIMIT ? cursor_left(cursor) : NAME_LIMIT;
    const unsigned char *end = memchr(cursor->next, '\n', most);
    struct pickled line = text_take(machine, end ? (uint64_t)(end - cursor->next) : UINT64_MAX);
    bytes_take(machine, 1);
    return line;
}

static struct pickled decimal_take(struct machine *machine)
{
    struct pickled line = line_take(machine);
    char digits[sizeof "-999999999999999999"] = "";
    if (line.kind != PICKLED_TEXT || line.size >= sizeof digits)
        return (struct pickled){.kind = PICKLED_OTHER};
    return integer_of(strtoll(memcpy(digits, line.text, line.size), NULL, 10));
}

// ---- The stack

static void push(struct machine *machine, struct pickled value)
{
    list_extend(machine, &machine->stack, &value, 1);
}

static struct pickled top(struct machine *machine)
{
    if (machine->stack.count > 0)
        return machine->stack.values[machine->stack.count - 1];
    machine_refuse(machine, "its stack is empty");
    return (struct pickled){0};
}

static struct pickled pop(struct machine *machine)
{
    struct pickled value = top(machine);
    machine->stack.count -= machine->stack.count > 0;
    return value;
}

// They last until the next push.
static struct pickled_list pop_several(struct machine *machine, int64_t count)
{
    if (count < 0 || count > machine->stack.count)
        machine_refuse(machine, "its stack is too short");
    if (machine->failed || count == 0)
        return (struct pickled_list){0};
    machine->stack.count -= (uint32_t)count;
    return (struct pickled_list){machine->stack.values + machine->stack.count, (uint32_t)count, 0};
}

static struct pickled_list pop_to_mark(struct machine *machine)
{
    struct pickled_list *marks = &machine->marks;
    return pop_several(
        machine, marks->count ? machine->stack.count - marks->values[--marks->count].integer : -1);
}

// ---- Objects

static struct pickled object_make(struct machine *machine, enum pickled_kind kind,
                                  struct pickled_object fields)
{
    struct pickled_object *object =
        room_take(machine, sizeof *object) ? memory_check(machine, malloc(sizeof *object)) : NULL;
    if (!object)
        return (struct pickled){0};
    *object = fields;
    object->next = machine->pickle->objects;
    machine->pickle->objects = object;
    return (struct pickled){.kind = kind, .object = object};
}

static void object_extend(struct machine *machine, struct pickled value, struct pickled_list more,
                          bool keyed)
{
    if (value.kind < PICKLED_CONTAINER || (keyed && more.count % 2 != 0))
        machine_refuse(machine, "it adds items to what takes none");
    else
        list_extend(machine, keyed ? &value.object->pairs : &value.object->items, more.values,
                    more.count);
}

static struct pickled holder_make(struct machine *machine, enum pickled_kind kind,
                                  struct pickled_list values, bool keyed)
{
    struct pickled holder = object_make(machine, kind, (struct pickled_object){0});
    object_extend(machine, holder, values, keyed);
    return holder;
}

static void container_push(struct machine *machine, struct pickled_list values, bool keyed)
{
    push(machine, holder_make(machine, PICKLED_CONTAINER, values, keyed));
}

static void top_extend(struct machine *machine, struct pickled_list more, bool keyed)
{
    object_extend(machine, top(machine), more, keyed);
}

static void global_push(struct machine *machine)
{
    push(machine, holder_make(machine, PICKLED_GLOBAL, pop_several(machine, 2), false));
}

static void call_push(struct machine *machine, struct pickled arguments)
{
    struct pickled_object call = {.callable = pop(machine), .arguments = arguments};
    push(machine, object_make(machine, PICKLED_CALL, call));
}

static void state_set(struct machine *machine)
{
    struct pickled state = pop(machine), value = top(machine);
    if (value.kind >= PICKLED_CONTAINER)
        value.object->state = state;
}

// ---- The memo

// Writers number it in order, so an index far past the bytes so far is not worth its memory.
static void memo_put(struct machine *machine, uint64_t index)
{
    if (index > (uint64_t)(machine->cursor->next - machine->start) + UINT8_MAX)
        machine_refuse(machine, "an index in its memo is too large");
    while (!machine->failed && machine->memo.count <= index)
        list_extend(machine, &machine->memo, &(struct pickled){0}, 1);
    if (!machine->failed)
        machine->memo.values[index] = top(machine);
}

static void memo_get(struct machine *machine, uint64_t index)
{
    if (index < machine->memo.count)
        push(machine, machine->memo.values[index]);
    else
        machine_refuse(machine, "it refers to an object that it has not made");
}

// ---- Opcodes

// The bytes of the number that follows an opcode: its operand, or the size of that.
static size_t operand_bytes(enum opcode opcode)
{
    static const uint8_t sizes[UINT8_MAX + 1] = {[PROTO] = 1,
                                                 [BININT1] = 1,
                                                 [LONG1] = 1,
                                                 [SHORT_BINSTRING] = 1,
                                                 [SHORT_BINUNICODE] = 1,
                                                 [SHORT_BINBYTES] = 1,
                                                 [BINGET] = 1,
                                                 [BINPUT] = 1,
                                                 [EXT1] = 1,
                                                 [BININT2] = 2,
                                                 [EXT2] = 2,
                                                 [LONG4] = 4,
                                                 [BINSTRING] = 4,
                                                 [BINUNICODE] = 4,
                                                 [BINBYTES] = 4,
                                                 [LONG_BINGET] = 4,
                                                 [LONG_BINPUT] = 4,
                                                 [EXT4] = 4,
                                                 [BINUNICODE8] = 8,
                                                 [BINBYTES8] = 8,
                                                 [BYTEARRAY8] = 8,
                                                 [FRAME] = 8};
    return sizes[opcode];
}

// Returns false for an opcode that does something else than push a plain value.
static bool scalar_take(struct pickled *value, struct machine *machine, enum opcode opcode,
                        uint64_t operand)
{
    *value = (struct pickled){.kind = PICKLED_OTHER};
    switch (opcode) {
    case NONE:
        value->kind = PICKLED_NONE;
        return true;
    case NEWTRUE:
    case NEWFALSE:
        *value = integer_of(opcode == NEWTRUE);
        return true;
    case BININT1:
    case BININT2:
        *value = integer_of((int64_t)operand);
        return true;
    case BININT:
    case LONG1:
    case LONG4:
        *value = signed_take(machine, opcode == BININT ? 4 : operand);
        return true;
    case INT:
    case LONG:
        *value = decimal_take(machine);
        return true;
    case BINFLOAT:
        *value = real_take(machine);
        return true;
    case SHORT_BINSTRING:
    case BINSTRING:
    case SHORT_BINUNICODE:
    case BINUNICODE:
    case BINUNICODE8:
        *value = text_take(machine, operand);
        return true;
    case SHORT_BINBYTES:
    case BINBYTES:
    case BINBYTES8:
    case BYTEARRAY8:
        bytes_take(machine, operand);
        return true;
    default:
        return opcode == EXT1 || opcode == EXT2 || opcode == EXT4 || opcode == NEXT_BUFFER;
    }
}

// Returns false for an opcode that neither makes nor fills a container.
static bool container_step(struct machine *machine, enum opcode opcode)
{
    switch (opcode) {
    case EMPTY_TUPLE:
    case EMPTY_LIST:
    case EMPTY_DICT:
    case EMPTY_SET:
        container_push(machine, pop_several(machine, 0), false);
        return true;
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        container_push(machine, pop_several(machine, opcode - TUPLE1 + 1), false);
        return true;
    case TUPLE:
    case LIST:
    case FROZENSET:
    case DICT:
        container_push(machine, pop_to_mark(machine), opcode == DICT);
        return true;
    case APPEND:
    case SETITEM:
        top_extend(machine, pop_several(machine, opcode == SETITEM ? 2 : 1), opcode == SETITEM);
        return true;
    case APPENDS:
    case ADDITEMS:
    case SETITEMS:
        top_extend(machine, pop_to_mark(machine), opcode == SETITEMS);
        return true;
    default:
        return false;
    }
}

// The same for one that would import, call or load something.
static bool object_step(struct machine *machine, enum opcode opcode)
{
    switch (opcode) {
    case GLOBAL:
        push(machine, line_take(machine));
        push(machine, line_take(machine));
        global_push(machine);
        return true;
    case STACK_GLOBAL:
        global_push(machine);
        return true;
    case NEWOBJ_EX:
        pop(machine); // the keywords
        call_push(machine, pop(machine));
        return true;
    case REDUCE:
    case NEWOBJ:
        call_push(machine, pop(machine));
        return true;
    case OBJ: // an instance of one of Python 2's old classes
        push(machine, holder_make(machine, PICKLED_CALL, pop_to_mark(machine), false));
        return true;
    case BUILD:
        state_set(machine);
        return true;
    case BINPERSID:
        push(machine, object_make(machine, PICKLED_PERSISTENT,
                                  (struct pickled_object){.arguments = pop(machine)}));
        return true;
    default:
        return false;
    }
}

static void step(struct machine *machine, enum opcode opcode)
{
    const uint64_t operand = unsigned_take(machine, operand_bytes(opcode));
    struct pickled value;
    switch (opcode) {
    case PROTO:
    case FRAME:
    case READONLY_BUFFER:
        break;
    case MARK:
        value = integer_of(machine->stack.count);
        list_extend(machine, &machine->marks, &value, 1);
        break;
    case POP:
        pop(machine);
        break;
    case POP_MARK:
        pop_to_mark(machine);
        break;
    case DUP:
        push(machine, top(machine));
        break;
    case BINPUT:
    case LONG_BINPUT:
    case MEMOIZE:
        memo_put(machine, opcode == MEMOIZE ? machine->memo.count : operand);
        break;
    case BINGET:
    case LONG_BINGET:
        memo_get(machine, operand);
        break;
    default:
        if (scalar_take(&value, machine, opcode, operand))
            push(machine, value);
        else if (!container_step(machine, opcode) && !object_step(machine, opcode))
            machine_refuse(machine, "an opcode is unknown");
    }
}

bool pickle_read(struct pickle *pickle, struct cursor *cursor, struct failure *failure)
{
    *pickle = (struct pickle){0};
    struct machine machine = {.pickle = pickle,
                              .cursor = cursor,
                              .start = cursor->next,
                              .room = PICKLE_MEMORY_LIMIT,
                              .failure = failure};
    for (enum opcode opcode; (opcode = (enum opcode)unsigned_take(&machine, 1)) != STOP &&
                             room_take(&machine, sizeof(struct pickled));)
        step(&machine, opcode);
    pickle->root = top(&machine);
    free(machine.stack.values);
    free(machine.marks.values);
    free(machine.memo.values);
    return !machine.failed;
}

void pickle_free(struct pickle *pickle)
{
    while (pickle->objects) {
        struct pickled_object *object = pickle->objects;
        pickle->objects = object->next;
        free(object->items.values);
        free(object->pairs.values);
        free(object);
    }
}

uint32_t pickled_count(struct pickled value)
{
    return value.kind == PICKLED_CONTAINER || value.kind == PICKLED_GLOBAL
               ? value.object->items.count
               : 0;
}

struct pickled pickled_item(struct pickled value, uint32_t index)
{
    return index < pickled_count(value) ? value.object->items.values[index] : (struct pickled){0};
}

struct pickled_list pickled_pairs(struct pickled value)
{
    return value.kind == PICKLED_CONTAINER ? value.object->pairs : (struct pickled_list){0};
}

struct pickled pickled_text(const char *text)
{
    return (struct pickled){.kind = PICKLED_TEXT, .size = (uint32_t)strlen(text), .text = text};
}

bool pickled_begins(struct pickled value, const char *prefix)
{
    return value.kind == PICKLED_TEXT && value.size >= strlen(prefix) &&
           memcmp(value.text, prefix, strlen(prefix)) == 0;
}

bool pickled_is(struct pickled value, const char *text)
{
    return pickled_begins(value, text) && value.size == strlen(text);
}
