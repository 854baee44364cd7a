// A sheet has a row of figures for each tensor. It is sorted and cut as the user asks, and then
// printed by the command or saved as a report.
#pragma once

#include "client/common/number.h"
#include "client/jobs/sheets/distribution.h"

enum {
    SHEET_DIGITS = 5 // of a figure that is for people
};

enum cell_kind {
    CELL_EMPTY,
    CELL_TEXT,
    CELL_SIGNED,
    CELL_UNSIGNED,
    CELL_REAL,
    CELL_SIZE // in bytes
};

struct cell {
    union {
        char *text; // printable
        int64_t integer;
        uint64_t natural;
        double real;
    };
    uint8_t kind;
    uint8_t digits; // that people see of a real
    bool single;    // a real has only an f32's digits
    bool alarming;
};

struct column {
    const char *name;
    const char *alias; // its name in JSON and Python, if that differs
    bool textual;
};

// Every sheet begins with these.
enum {
    COLUMN_SOURCE,
    COLUMN_TENSOR,
    COLUMN_DTYPE,
    COLUMN_SHAPE,
    COLUMN_ELEMENTS,
    COLUMN_OWN
};

#define SHEET_COLUMNS                                                                             \
    {"source", NULL, true}, {"tensor", NULL, true}, {"dtype", NULL, true}, {"shape", NULL, true}, \
    {                                                                                             \
        "elements", "count_elements", false                                                       \
    }

struct sheet_kind {
    const char *command;
    const struct column *columns;
    int column_count;
    int charted; // the column that a page draws by layer
};

// What the user asks of a sheet. All zeros is nothing.
struct sheet_options {
    const char *sort; // a column
    int64_t top;
    const char *output; // the path of a report
};

struct row {
    size_t number;                     // as it was added
    size_t run;                        // rows of one run stand in the natural order of their names
    struct distribution *distribution; // or NULL
    struct cell cells[];
};

struct sheet {
    const struct sheet_kind *kind;
    struct sheet_options options;
    int sorted;                         // the column, or -1
    const struct report_format *format; // of the output, or NULL
    const char *const *inputs;          // their names
    int input_count;
    bool sourced; // its rows may be of different files

    struct row **rows;
    size_t row_count, row_capacity;
    struct row *total; // or NULL
    struct remarks notes;
    const void *group; // of the last row
    bool exhausted;    // memory ran out, so a cell is empty that should not be
};

bool sheet_is_wanted(const struct sheet_options *options);
// Checks the options. The sheet must be closed even if this fails, and a zeroed one may be.
bool sheet_open(struct sheet *sheet, const struct sheet_kind *kind,
                const struct sheet_options *options, const char *const *inputs, int input_count,
                struct failure *failure);
void sheet_close(struct sheet *sheet);

#define TIES_REMARK "the total counts tied tensors once; 'axfold ls' shows them"

// These two give NULL if there is no memory. Neighbours of one `group`, unless it is NULL, are put
// in natural order if their layers are out of order.
struct row *sheet_add(struct sheet *sheet, const void *group);
// `whole`: every tensor was read. `floats`: it leaves out a model's integers.
struct row *sheet_add_total(struct sheet *sheet, int64_t elements, bool whole, bool floats);
// Fills the cells that every sheet has.
void row_label(struct sheet *sheet, struct row *row, const char *source, const char *tensor,
               const char *dtype, const axf_view *view);
// Comes after the last row. Fails if memory ran out.
bool sheet_arrange(struct sheet *sheet, struct failure *failure);
// A bit for each column that is worth showing to people: it has something in some row, and the
// source only if `sourced`.
uint32_t sheet_columns_shown(const struct sheet *sheet);
// Keeps a remark for the report.
void sheet_note(struct sheet *sheet, const char *text);

struct cell cell_text(struct sheet *sheet, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
struct cell cell_count(int64_t count, bool alarming);
// It is alarming unless it is finite.
struct cell cell_real(double value, int digits);
// A number with all its digits, or rounded for people. Returns `text`, or the cell's own.
const char *cell_format(char text[NUMBER_BYTES], const struct cell *cell, bool exact);
