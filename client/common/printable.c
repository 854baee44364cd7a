#include "client/common/printable.h"

#include "client/common/utf8.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

// The length of the printable ASCII at the start, which is all of nearly every name.
static size_t plain_span(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return length;
}

// One character as it is shown.
struct glyph {
    char text[sizeof "\\uNNNN"];
    uint32_t code; // 0 if it is escaped
};

static struct glyph glyph_take(const char **next)
{
    struct glyph glyph = {0};
    uint32_t code;
    int length = utf8_decode(&code, (const unsigned char *)*next);
    if (length > 0 && !utf8_is_control(code)) {
        memcpy(glyph.text, *next, (size_t)length);
        glyph.code = code;
    } else if (length > 1) {
        snprintf(glyph.text, sizeof glyph.text, "\\u%04x", (uint16_t)code);
    } else {
        snprintf(glyph.text, sizeof glyph.text, "\\x%02x", (unsigned char)**next);
    }
    *next += length ? length : 1;
    return glyph;
}

// The program keeps the C locale, which knows no widths. Another is loaded only once it is needed.
static int glyph_width(const struct glyph *glyph)
{
    if (glyph->code < 0x80)
        return (int)strlen(glyph->text);
    static bool asked;
    static locale_t unicode;
    if (!asked)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    asked = true;
    locale_t usual = uselocale(unicode);
    int width = wcwidth((wchar_t)glyph->code);
    uselocale(usual);
    return width < 0 ? 1 : width;
}

void text_print(FILE *stream, const char *text)
{
    size_t plain = plain_span(text);
    fwrite(text, 1, plain, stream);
    for (const char *next = text + plain; *next;) {
        struct glyph glyph = glyph_take(&next);
        fputs(glyph.text, stream);
    }
}

int text_width(const char *text)
{
    int width = (int)plain_span(text);
    for (const char *next = text + width; *next;) {
        struct glyph glyph = glyph_take(&next);
        width += glyph_width(&glyph);
    }
    return width;
}

size_t text_escape(char *escaped, size_t size, const char *text)
{
    size_t used = 0;
    for (const char *next = text; *next;) {
        struct glyph glyph = glyph_take(&next);
        size_t length = strlen(glyph.text);
        if (used + length >= size)
            break;
        memcpy(escaped + used, glyph.text, length);
        used += length;
    }
    escaped[used] = '\0';
    return used;
}

char *text_make_printable(char *text)
{
    if (!text[plain_span(text)])
        return text;
    const size_t size = strlen(text) * strlen("\\xNN") + 1;
    char *escaped = malloc(size);
    if (escaped)
        text_escape(escaped, size, text);
    free(text);
    return escaped;
}

void text_print_json(FILE *stream, const char *text)
{
    putc('"', stream);
    size_t plain = plain_span(text), unquoted = strcspn(text, "\"\\");
    plain = unquoted < plain ? unquoted : plain;
    fwrite(text, 1, plain, stream);
    for (const unsigned char *next = (const unsigned char *)text + plain; *next;) {
        uint32_t code;
        int length = utf8_decode(&code, next);
        if (length == 0 || utf8_is_control(code))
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
