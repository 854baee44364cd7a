#include "client/formats/safetensors/json_walk.h"

#include "client/formats/format.h"

#include <string.h>

static bool walk_fail(struct json_walk *walk, const char *cause)
{
    return failure_set(walk->failure, "%s is damaged at its byte %zu: %s", walk->subject,
                       walk->position, cause);
}

// Returns the next character after any space, or -1.
static int walk_peek(struct json_walk *walk)
{
    for (; walk->position < walk->size; walk->position++) {
        char next = walk->text[walk->position];
        if (next != ' ' && next != '\t' && next != '\r' && next != '\n')
            return (unsigned char)next;
    }
    return -1;
}

static bool walk_take(struct json_walk *walk, char token)
{
    bool found = walk_peek(walk) == token;
    walk->position += found;
    return found;
}

bool json_walk_value(json_object **value, struct json_walk *walk)
{
    bool string = walk_peek(walk) == '"';
    size_t left = walk->size - walk->position;
    size_t size = string || left < JSON_VALUE_LIMIT ? left : JSON_VALUE_LIMIT;
    json_tokener_reset(walk->tokener);
    *value = json_tokener_parse_ex(walk->tokener, walk->text + walk->position, (int)size);
    enum json_tokener_error error = json_tokener_get_error(walk->tokener);
    if (error == json_tokener_continue && size < left)
        return failure_set(walk->failure, "%s has a value past the limit of %d bytes",
                           walk->subject, JSON_VALUE_LIMIT);
    size_t taken = json_tokener_get_parse_end(walk->tokener);
    // json-c puts U+FFFD in its place. Python writes one for each byte that was no UTF-8.
    walk->half_surrogate |= string && *value &&
                            strstr(json_object_get_string(*value), "\xef\xbf\xbd") &&
                            memmem(walk->text + walk->position, taken, "\\ud", 3);
    walk->position += taken;
    return error == json_tokener_success ||
           walk_fail(walk, error == json_tokener_continue ? "it ends early"
                                                          : json_tokener_error_desc(error));
}

const char *json_name_get(json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return NULL;
    const char *name = json_object_get_string(value);
    size_t length = (size_t)json_object_get_string_len(value);
    return length <= NAME_LIMIT && strlen(name) == length ? name : NULL;
}

bool json_walk_skip(struct json_walk *walk)
{
    json_object *value;
    bool taken = json_walk_value(&value, walk);
    json_object_put(value);
    return taken;
}

static bool member_walk(struct json_walk *walk, json_member_function *visit, void *context)
{
    if (walk_peek(walk) != '"')
        return walk_fail(walk, "a key is missing");
    json_object *key;
    if (!json_walk_value(&key, walk))
        return false;
    const char *name = json_name_get(key);
    bool walked =
        !name ? failure_set(walk->failure, "%s has a key with a NUL, or past the limit of %d bytes",
                            walk->subject, NAME_LIMIT)
        : !walk_take(walk, ':') ? walk_fail(walk, "a colon is missing")
                                : visit(walk, name, context);
    json_object_put(key);
    return walked;
}

bool json_walk_object(struct json_walk *walk, json_member_function *visit, void *context)
{
    if (walk_peek(walk) == 'n')
        return json_walk_skip(walk);
    if (!walk_take(walk, '{'))
        return walk_fail(walk, "a JSON object is missing");
    if (walk_take(walk, '}'))
        return true;
    do {
        if (!member_walk(walk, visit, context))
            return false;
    } while (walk_take(walk, ','));
    return walk_take(walk, '}') || walk_fail(walk, "a comma or the closing brace is missing");
}

bool json_walk_text(const char *text, size_t size, const char *subject, json_member_function *visit,
                    void *context, struct failure *failure)
{
    // Some writers pad with NULs.
    while (size > 0 && text[size - 1] == '\0')
        size--;
    struct json_walk walk = {subject, text, size, 0, json_tokener_new(), failure, false};
    if (!walk.tokener)
        return failure_no_memory(failure);
    json_tokener_set_flags(walk.tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);
    bool walked = json_walk_object(&walk, visit, context) &&
                  (walk_peek(&walk) < 0 || walk_fail(&walk, "something follows the object"));
    json_tokener_free(walk.tokener);
    return walked;
}
