// Walks the members of a JSON object, and has json-c parse one value at a time. Parsed whole, a
// large header would take gigabytes, and lose a repeated key in silence.
#pragma once

#include "client/common/failure.h"

#include <json-c/json.h>

enum {
    JSON_TEXT_LIMIT = 100000000, // the safetensors library's own
    JSON_VALUE_LIMIT = 1 << 20   // of a value that is neither walked nor a string
};

struct json_walk {
    const char *subject; // as in "SUBJECT is damaged"
    const char *text;    // untrusted, and needs no terminator
    size_t size;
    size_t position;
    json_tokener *tokener;
    struct failure *failure;
    bool half_surrogate; // a key or a string so far has had one
};

// It must take the member's value with one of the three functions below.
typedef bool json_member_function(struct json_walk *walk, const char *key, void *context);

// The text, of at most JSON_TEXT_LIMIT bytes, must be one object.
bool json_walk_text(const char *text, size_t size, const char *subject, json_member_function *visit,
                    void *context, struct failure *failure);

// Takes an object, or null for one without members.
bool json_walk_object(struct json_walk *walk, json_member_function *visit, void *context);
// The caller releases the value with json_object_put. JSON's null is NULL.
bool json_walk_value(json_object **value, struct json_walk *walk);
bool json_walk_skip(struct json_walk *walk);

// The text of a string that can be a name: within NAME_LIMIT, and without NULs. Otherwise NULL.
const char *json_name_get(json_object *value);
