#include "client/common/utf8.h"

#include <stddef.h>

int utf8_decode(uint32_t *code, const unsigned char *text)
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

bool utf8_is_valid(const char *text)
{
    uint32_t code;
    int length = 1;
    for (; *text && length > 0; text += length)
        length = utf8_decode(&code, (const unsigned char *)text);
    return length > 0;
}

bool utf8_is_control(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0x0000, 0x001f}, {0x007f, 0x009f}, // C0, delete and C1
        {0x061c, 0x061c}, {0x200e, 0x200f}, // marks of direction
        {0x200b, 0x200b}, {0xfeff, 0xfeff}, // spaces without width
        {0x2028, 0x202e},                   // line breaks, embeddings and overrides
        {0x2060, 0x206f},                   // invisible operators, and isolates
    };
    for (size_t i = 0; i < sizeof ranges / sizeof ranges[0]; i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return false;
}
