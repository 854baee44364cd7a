#include "client/common/suggest.h"

#include "proto/dtype.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

// Words that users bring from NumPy, PyTorch and other programs, and ours for them.
static const char *const synonyms[][2] = {
    {"avg", "mean"},        {"average", "mean"},      {"stdev", "std"},
    {"stddev", "std"},      {"variance", "var"},      {"product", "prod"},
    {"total", "sum"},       {"minimum", "min"},       {"maximum", "max"},
    {"maxabs", "absmax"},   {"l1", "norm1"},          {"l2", "norm2"},
    {"norm", "norm2"},      {"nnz", "count_nonzero"}, {"isnan", "count_nan"},
    {"isinf", "count_inf"}, {"list", "ls"},           {"copy", "cp"},
    {"convert", "cp"},      {"remove", "rm"},         {"delete", "rm"},
    {"info", "describe"},   {"inspect", "describe"},  {"summary", "describe"},
    {"stats", "describe"},  {"dim", "axis"},          {"dims", "axis"},
    {"correction", "ddof"}, {"skipna", "nan"},        {"half", "f16"},
    {"single", "f32"},      {"double", "f64"},        {"long", "i64"},
    {"short", "i16"},       {"boolean", "bool"},      {"bfloat", "bf16"},
    {"compare", "diff"},    {"cmp", "diff"},          {"allclose", "diff"},
    {"combine", "merge"},   {"mask", "where"},        {"histc", "histogram"},
    {"e4m3", "f8e4m3"},     {"e5m2", "f8e5m2"},       {"float8_e4m3", "f8e4m3"},
};

static int least(int first, int second)
{
    return first < second ? first : second;
}

static bool letters_match(char first, char second)
{
    return tolower((unsigned char)first) == tolower((unsigned char)second);
}

// The fewest letters to add, drop, replace or swap with a neighbour. Case does not count.
static int edit_distance(const char *word, int word_length, const char *name, int name_length)
{
    int costs[SUGGEST_WORD_BYTES][SUGGEST_WORD_BYTES] = {{0}};
    for (int i = 0; i <= word_length; i++) {
        for (int j = 0; j <= name_length; j++) {
            int cost = i + j;
            if (i > 0 && j > 0)
                cost = least(least(costs[i - 1][j], costs[i][j - 1]) + 1,
                             costs[i - 1][j - 1] + !letters_match(word[i - 1], name[j - 1]));
            if (i > 1 && j > 1 && letters_match(word[i - 1], name[j - 2]) &&
                letters_match(word[i - 2], name[j - 1]))
                cost = least(cost, costs[i - 2][j - 2] + 1);
            costs[i][j] = cost;
        }
    }
    return costs[word_length][name_length];
}

// Returns -1 where the two are not near.
static int word_distance(const char *word, const char *name)
{
    for (size_t i = 0; i < sizeof synonyms / sizeof synonyms[0]; i++)
        if (strcasecmp(word, synonyms[i][0]) == 0 && strcmp(name, synonyms[i][1]) == 0)
            return 0;
    int word_length = (int)strnlen(word, SUGGEST_WORD_BYTES);
    int name_length = (int)strnlen(name, SUGGEST_WORD_BYTES);
    if (word_length < 2 || word_length == SUGGEST_WORD_BYTES || name_length == SUGGEST_WORD_BYTES)
        return -1;
    int distance = edit_distance(word, word_length, name, name_length);
    bool abbreviates = word_length >= 3 && strncasecmp(word, name, (size_t)word_length) == 0;
    return abbreviates || distance <= (word_length > 6 ? 2 : 1) ? distance : -1;
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    int distance = word_distance(suggestion->word, name);
    if (distance >= 0 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

static void list_append(char *list, size_t size, const char *before, const char *name)
{
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", before, name);
}

// Our name for one of NumPy's codes, such as "f4" or "<i8", or NULL.
static const char *byte_code_translate(const char *word)
{
    const char *code = word + (*word && strchr("<>=|", *word));
    if (strcmp(code, "b1") == 0 || strcmp(code, "?") == 0)
        return "bool";
    if (strcmp(code, "f1") == 0)
        return "f8e5m2";
    if (strlen(code) != 2 || !strchr("iuf", code[0]) || !strchr("1248", code[1]))
        return NULL;
    char name[16];
    snprintf(name, sizeof name, "%c%d", code[0], 8 * (code[1] - '0'));
    return axf_dtype_name(axf_dtype_from_name(name));
}

const char *dtype_advise(const char *word)
{
    static const char *const unsized[][2] = {
        {"float", "say how many bits: use f32 (C's float) or f64 (NumPy's)"},
        {"int", "say how many bits: use i32 (C's int) or i64 (NumPy's)"},
        {"uint", "say how many bits: use u8, u16, u32 or u64"},
        {"byte", "use u8, or i8 if it is signed"},
        {"f8", "these names count bits: use f64 for NumPy's f8, or else f8e4m3 or f8e5m2"},
        {"fp8", "there are two of them: use f8e4m3 or f8e5m2"},
        {"float8", "there are two of them: use f8e4m3 or f8e5m2"},
    };
    // As Python prints them: torch.bfloat16, np.float32.
    const char *dot = strrchr(word, '.');
    word = dot ? dot + 1 : word;
    for (size_t i = 0; i < sizeof unsized / sizeof unsized[0]; i++)
        if (strcasecmp(word, unsized[i][0]) == 0)
            return unsized[i][1];

    static char advice[256];
    const char *translated = byte_code_translate(word);
    if (translated) {
        snprintf(advice, sizeof advice, "NumPy's codes count bytes, and these names bits: use %s%s",
                 translated, *word == '>' ? " with --endian big" : "");
        return advice;
    }
    struct suggestion suggestion = {.word = word};
    advice[0] = '\0';
#define X(constant, number, name, long_name, ...) \
    suggestion_offer(&suggestion, name);          \
    suggestion_offer(&suggestion, long_name);     \
    list_append(advice, sizeof advice, advice[0] ? ", " : "use ", name);
    DTYPE_LIST(X)
#undef X
    if (suggestion.best)
        snprintf(advice, sizeof advice, "did you mean %s?", suggestion.best);
    return advice;
}
