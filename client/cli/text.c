#include "client/cli/text.h"

#include "client/cli/progress.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

// Returns the length of the UTF-8 character at `text`, or 0 if there is none.
static int character_decode(uint32_t *code, const unsigned char *text)
{
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *code = text[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;
    int length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
    *code &= 0x7fu >> length;
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < lowest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool character_is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

void text_print(FILE *stream, const char *text)
{
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        uint32_t code;
        int length = character_decode(&code, next);
        if (length == 0 || character_is_control(code))
            fprintf(stream, "\\x%02x", *next++);
        else
            for (int i = 0; i < length; i++)
                putc(*next++, stream);
    }
}

size_t text_escape(char *escaped, size_t size, const char *text)
{
    size_t used = 0;
    for (const unsigned char *next = (const unsigned char *)text;
         *next && used + sizeof "\\xNN" <= size;) {
        uint32_t code;
        int length = character_decode(&code, next);
        if (length == 0 || character_is_control(code)) {
            used += (size_t)snprintf(escaped + used, size - used, "\\x%02x", *next++);
        } else {
            memcpy(escaped + used, next, (size_t)length);
            used += (size_t)length;
            next += length;
        }
    }
    escaped[used] = '\0';
    return used;
}

void text_print_json(FILE *stream, const char *text)
{
    putc('"', stream);
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        uint32_t code;
        int length = character_decode(&code, next);
        if (length == 0 || character_is_control(code))
            fprintf(stream, "\\u%04x", length ? code : 0xfffd);
        else if (code == '"' || code == '\\')
            fprintf(stream, "\\%c", *next);
        else
            fwrite(next, 1, length, stream);
        next += length ? length : 1;
    }
    putc('"', stream);
}

const char *text_size(char text[TEXT_SIZE_BYTES], uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    snprintf(text, TEXT_SIZE_BYTES, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
    return text;
}

bool complain(const char *format, ...)
{
    char line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    // Earlier results come first, and the line goes out in one write, whole among other processes'.
    progress_erase();
    fflush(stdout);
    static char buffer[BUFSIZ];
    setvbuf(stderr, buffer, _IOLBF, sizeof buffer);
    fputs("axfold: ", stderr);
    text_print(stderr, line);
    putc('\n', stderr);
    return false;
}
