// The command line. Options may stand anywhere in it, and each has one meaning in every command.
#pragma once

#include "client/jobs/source.h"
#include "proto/name.h"

#include <stdbool.h>

// Parsing, help, suggestions and completion all come from this list. A reader NAME is NAME_read in
// values.c, and `switch` takes no value. The placeholder says how a value is completed: see
// complete.c.
// X(constant, name, letter or 0, placeholder or NULL, reader, help)
#define OPTION_LIST(X)                                                                             \
    X(AXIS, "axis", 0, "A[,A...]", axis, "axes to reduce: -1, time; all (default), or '()'")       \
    X(KEEPDIMS, "keepdims", 0, NULL, switch, "keep the reduced axes, with extent 1")               \
    X(DDOF, "ddof", 0, "N", ddof, "var and std divide by n - N (default 0)")                       \
    X(NAN, "nan", 0, "propagate|omit", nan, "what a NaN does (default: propagate)")                \
    X(MAX_ABS, "max-abs", 0, "X", max_abs, "the largest magnitude that passes")                    \
    X(ZEROS, "zeros", 0, NULL, switch, "a weight that is all zeros fails too")                     \
    X(ABS, "abs", 0, NULL, switch, "quantiles, histogram and top-k go by magnitude")               \
    X(APPROX, "approx", 0, NULL, switch, "allow quantiles within 0.4%, from one pass")             \
    X(BINS, "bins", 0, "N", bins, "the histogram's bins (default 10)")                             \
    X(RANGE, "range", 0, "LOW,HIGH", range, "its outer edges (default: the min and the max)")      \
    X(F64_EDGES, "f64-edges", 0, NULL, switch, "do not round its edges to the input's dtype")      \
    X(ATOL, "atol", 0, "X", atol, "the absolute tolerance (default 0)")                            \
    X(RTOL, "rtol", 0, "X", rtol, "the tolerance relative to the second (default 0)")              \
    X(RENAME, "rename", 0, "OLD=NEW", rename, "replace OLD by NEW in A's names, before pairing")   \
    X(COMMON, "common", 0, NULL, switch, "compare only the tensors that both sides have")          \
    X(TRANSPOSE, "transpose", 0, NULL, switch,                                                     \
      "compare with B's transpose where that fits better")                                         \
    X(FAILURES, "failures", 0, NULL, switch, "show only the tensors that fail")                    \
    X(WHERE, "where", 0, "MASK", where, "take only the elements where MASK is not 0")              \
    X(WHERE_NOT, "where-not", 0, "MASK", where, "take only the elements where MASK is 0")          \
    X(OTHER, "other", 0, "INPUT", other, "the second input of dot, cosine and the like")           \
    X(BY, "by", 0, "LABELS", by, "a result for each group: integers, or a column")                 \
    X(GROUPS, "groups", 0, "N", groups, "their number (default: the largest label plus 1)")        \
    X(WEIGHTS, "weights", 0, "WEIGHTS", weights, "for sum, mean, var, std and histogram")          \
    X(K, "k", 0, "N", k, "how many topk, bottomk and their kin give")                              \
    X(CONCAT, "concat", 0, NULL, switch, "reduce all the tensors as one, joined along axis 0")     \
    X(STACK, "stack", 0, NULL, switch, "the same, along a new axis 0")                             \
    X(MATCH, "match", 0, "GLOB", match, "take only the tensors whose names match any")             \
    X(EXCLUDE, "exclude", 0, "GLOB", exclude,                                                      \
      "leave out tensors, or a folder's files, that match")                                        \
    X(FLOATS, "floats", 0, NULL, switch, "take only floating-point tensors")                       \
    X(RANK, "rank", 0, "N", rank, "take only tensors of N axes")                                   \
    X(DEQUANTIZE, "dequantize", 0, NULL, switch, "multiply fp8 and FP4 weights by their scales")   \
    X(RAW, "raw", 0, NULL, switch, "the stored numbers: no scale or missing values")               \
    X(COLUMNS, "columns", 0, "C[,C...]", columns,                                                  \
      "a table's columns, by name, number or range (2:5)")                                         \
    X(DECIMAL, "decimal", 0, "point|comma", decimal, "a table's decimal mark, if it is ambiguous") \
    X(HEADER, "header", 0, "yes|no", header, "whether a table's first row names its columns")      \
    X(SKIP_ROWS, "skip-rows", 0, "N", skip_rows, "leave out a table's first N lines")              \
    X(SKIP_FOOTER, "skip-footer", 0, "N", skip_footer,                                             \
      "and its last N; with 0, a Total row is data")                                               \
    X(MISSING, "missing", 0, "V[,V...]", missing, "words and numbers that mean a missing value")   \
    X(DTYPE, "dtype", 0, "DTYPE", dtype, "element type of raw bytes, text or a void .npy")         \
    X(SHAPE, "shape", 0, "SHAPE", shape, "shape of raw bytes, such as -1,512,512")                 \
    X(OFFSET, "offset", 0, "BYTES", offset, "where raw elements begin (default 0)")                \
    X(ENDIAN, "endian", 0, "little|big", endian, "byte order of raw bytes (default: little)")      \
    X(SLICE, "slice", 0, "SLICES", slice, "take a part of each tensor, such as '10:20,::2'")       \
    X(RESHAPE, "reshape", 0, "SHAPE", reshape, "then give it a shape, such as -1,128")             \
    X(SORT, "sort", 0, "COLUMN", sort, "order the rows by this column, largest first")             \
    X(TOP, "top", 0, "N", top, "show only the first N rows")                                       \
    X(OUTPUT, "output", 'o', "TO", output, "write to a file; tensors also to @NAME or -")          \
    X(SAVE_STATE, "save-state", 0, "FILE", state,                                                  \
      "write the unfinished state, for 'axfold merge'")                                            \
    X(TTL, "ttl", 0, "TIME", ttl, "remove the name after this time: 90, 5m, 1h, 7d")               \
    X(SHARE, "share", 0, NULL, switch, "let other users read it, as @USER/NAME")                   \
    X(DEVICE, "device", 0, "DEVICE", device, DEVICE_NAMES " (default: auto)")                      \
    X(JSON, "json", 0, NULL, switch, "print JSON, one object a line")                              \
    X(SOCKET, "socket", 0, "PATH", socket, "the daemon's socket (default: $AXFOLD_SOCKET)")        \
    X(TIMEOUT, "timeout", 0, "TIME", timeout, "cancel and fail after this time: 30, 500ms, 5m")    \
    X(HELP, "help", 'h', NULL, switch, "show this help")                                           \
    X(VERSION, "version", 0, NULL, switch, "show the version")

enum option_id {
#define X(constant, ...) OPTION_##constant,
    OPTION_LIST(X)
#undef X
    OPTION_COUNT
};

typedef uint64_t option_set;
_Static_assert(OPTION_COUNT <= 64, "an option_set has a bit for each option");

#define OPTION_BIT(name) ((option_set)1 << OPTION_##name)
#define OPTIONS_RAW \
    (OPTION_BIT(DTYPE) | OPTION_BIT(SHAPE) | OPTION_BIT(OFFSET) | OPTION_BIT(ENDIAN))
#define OPTIONS_REPEATABLE (OPTION_BIT(MATCH) | OPTION_BIT(EXCLUDE) | OPTION_BIT(RENAME))
#define OPTIONS_SELECTION \
    (OPTION_BIT(MATCH) | OPTION_BIT(EXCLUDE) | OPTION_BIT(FLOATS) | OPTION_BIT(RANK))
#define OPTIONS_TABLE                                                                         \
    (OPTION_BIT(COLUMNS) | OPTION_BIT(DECIMAL) | OPTION_BIT(HEADER) | OPTION_BIT(SKIP_ROWS) | \
     OPTION_BIT(SKIP_FOOTER))
#define OPTIONS_INPUT                                                        \
    (OPTIONS_SELECTION | OPTIONS_TABLE | OPTIONS_RAW | OPTION_BIT(MISSING) | \
     OPTION_BIT(DEQUANTIZE) | OPTION_BIT(RAW))
#define OPTIONS_JOINING (OPTION_BIT(CONCAT) | OPTION_BIT(STACK))
#define OPTIONS_MASKS (OPTION_BIT(WHERE) | OPTION_BIT(WHERE_NOT))
#define OPTIONS_SHEET (OPTION_BIT(SORT) | OPTION_BIT(TOP) | OPTION_BIT(OUTPUT))
#define OPTIONS_VIEW (OPTION_BIT(SLICE) | OPTION_BIT(RESHAPE))
#define OPTIONS_NAMING (OPTION_BIT(TTL) | OPTION_BIT(SHARE))
#define OPTIONS_COMMON (OPTION_BIT(SOCKET) | OPTION_BIT(TIMEOUT) | OPTION_BIT(HELP))

struct options {
    const char *command;
    const char *unknown; // the first word that looks like an option and is none; or NULL
    const char **operands;
    struct locator *locators; // for each of them, were it an input
    int operand_count;
    int dash_count; // of the operands that are "-"
    option_set given;

    int axis_count; // -1 for all; 0 too if `input.selection.axes` names them
    int axes[AXF_MAX_RANK];
    double ddof;
    bool omit_nan;
    double max_abs; // finite and not negative; DBL_MAX if not given
    int64_t bin_count;
    double range[2];
    double atol, rtol;
    const char *where, *other, *by, *weights;
    int64_t group_count, k;
    const char *state;
    const char **match; // globs, which end with a NULL
    const char **exclude;
    struct input_options input; // which points to those, and to these
    int64_t shape[AXF_MAX_RANK], reshape[AXF_MAX_RANK];
    const char **renames; // which end with a NULL too
    const char *sort;
    int64_t top;
    const char *output;
    // The operands that directly follow the values of -o and --save-state, as the further words of
    // a wildcard would; or NULL.
    const char *output_neighbour, *state_neighbour;
    int64_t ttl_ms;
    const char *device; // NULL for auto
    const char *socket;
    int64_t timeout_ms;
};

struct option_entry {
    const char *name;
    const char *value; // its placeholder, or NULL for a switch
    const char *help;
    const char *(*read)(struct options *options, const char *value);
    char letter;
};

extern const struct option_entry option_table[OPTION_COUNT];

struct locator locator_of(const char *operand, const struct input_options *options);

// The option that a word such as "--axis", "--axis=0" or "-o" gives, or -1.
int option_find(const char *word);

// These complain before they return false. The options must be freed even if parsing fails.
bool options_parse(struct options *options, int argc, char **argv);
// `command` is NULL if none is known, and `taken` then has all that any command takes.
bool options_check_known(const struct options *options, const char *command, option_set taken);
bool options_check_taken(const struct options *options, option_set taken);
// Whether a slice or a new shape counts a table's columns, so that none may be left out.
bool options_count_columns(const struct options *options);
void options_free(struct options *options);
