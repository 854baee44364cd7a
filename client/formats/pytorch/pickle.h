// Reads a Python pickle as data. Where Python would import a name or call it, this only notes that
// it would, so nothing in the pickle is ever run.
#pragma once

#include "client/common/failure.h"
#include "client/formats/cursor.h"

enum {
    PICKLE_MEMORY_LIMIT = 1 << 30 // of its objects, of which every opcode counts as a small one
};

enum pickled_kind {
    PICKLED_NONE,
    PICKLED_OTHER,   // bytes and large integers
    PICKLED_INTEGER, // and booleans
    PICKLED_REAL,
    PICKLED_TEXT,
    // These have an object.
    PICKLED_CONTAINER, // a tuple, list, set or dictionary
    PICKLED_GLOBAL,    // its items are a module and a name
    PICKLED_CALL,      // whatever its callable would give
    PICKLED_PERSISTENT // something outside the pickle, which its arguments identify
};

struct pickled {
    enum pickled_kind kind;
    uint32_t size; // of a text
    union {
        int64_t integer;
        double real;
        const char *text; // in the pickle's bytes, with no terminator
        struct pickled_object *object;
    };
};

struct pickled_list {
    struct pickled *values;
    uint32_t count, capacity;
};

// Objects may be shared, and may hold themselves.
struct pickled_object {
    struct pickled_object *next; // of all in the pickle
    struct pickled_list items;
    struct pickled_list pairs; // keys and values in turn
    struct pickled callable, arguments, state;
    unsigned marks; // for whoever walks them
};

struct pickle {
    struct pickled root;
    struct pickled_object *objects;
};

// Leaves the cursor after the pickle, whose bytes must outlast it. It must be freed even if this
// fails.
bool pickle_read(struct pickle *pickle, struct cursor *cursor, struct failure *failure);
void pickle_free(struct pickle *pickle);

// Of a container or a global; otherwise 0.
uint32_t pickled_count(struct pickled value);
// None, if there is no such item.
struct pickled pickled_item(struct pickled value, uint32_t index);
// Of a dictionary; otherwise none.
struct pickled_list pickled_pairs(struct pickled value);
struct pickled pickled_text(const char *text);
bool pickled_is(struct pickled value, const char *text);
bool pickled_begins(struct pickled value, const char *prefix);
