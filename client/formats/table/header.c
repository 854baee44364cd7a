// Tells a header from data. Passing over a row loses its values unseen, and so does averaging in a
// row of wavelengths; so what could be either is unclear, for the user to settle.
#include "client/formats/table/sample.h"
#include "client/formats/table/units.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_YEAR = 1800, // of those that head columns
    LAST_YEAR = 2200,
    WEIGHED_COLUMNS = 256,
    WEIGHED_ROWS = 100,
    // A number stands apart from a column if it is so many times the column's spread away.
    APART_SPREADS = 3
};

// Whether they differ in their digits alone, as two dates do.
static bool cells_are_alike(struct span a, struct span b)
{
    if (a.end - a.begin != b.end - b.begin)
        return false;
    for (; a.begin < a.end; a.begin++, b.begin++)
        if (*a.begin != *b.begin && !(is_digit(*a.begin) && is_digit(*b.begin)))
            return false;
    return true;
}

static bool rows_share_a_date(const struct record *row, const struct record *below)
{
    for (size_t i = 0; i < row->filled; i++)
        if (record_classify(row, i) == CELL_NUMERAL && record_classify(below, i) == CELL_NUMERAL &&
            cells_are_alike(row->cells[i], below->cells[i]))
            return true;
    return false;
}

// ---- A row of words -----------------------------------------------------------------------------

// Of the cells that stand over values, but for `labelled`.
struct words {
    size_t names;     // of text
    size_t numerals;  // such as 0-1 or 400nm
    size_t ornaments; // dashes, or words in brackets
    size_t units;     // dashes count too
    size_t rules;
    bool labelled; // a column of text has a name, a date, or a pivot table's "(blank)"
    bool errors;   // a spreadsheet's
    bool repeated; // a numeral stands twice in a row
    bool uniform;  // there are several, and all are the same
};

static bool cell_is_rule(struct span cell)
{
    return strchr("-=", *cell.begin) && strchr("-=", cell.end[-1]);
}

static struct words words_count(const struct record *row, const struct record *values)
{
    struct words words = {0};
    const struct span *previous = NULL;
    size_t changes = 0, count = 0;
    for (size_t i = 0; i < row->filled && i < values->count; i++) {
        struct span cell = row->cells[i];
        enum cell_kind kind = record_classify(row, i);
        if (kind < CELL_NUMERAL)
            continue;
        bool bracketed = cell.end - cell.begin > 2 && strchr("([", *cell.begin);
        if (record_classify(values, i) > CELL_WORD) {
            words.labelled |= (!bracketed || cell_is(cell, "(blank)")) && !cell_is_rule(cell);
            continue;
        }
        bool unit = cell_is_unit((struct span){cell.begin + bracketed, cell.end - bracketed});
        bool same = previous && cells_are_equal(*previous, cell);
        words.units += unit || cell_is_rule(cell);
        words.rules += cell_is_rule(cell);
        if (cell_is_rule(cell) || (bracketed && (unit || kind == CELL_TEXT))) {
            words.ornaments++;
        } else if (kind == CELL_TEXT) {
            words.names++;
        } else {
            words.numerals++;
            words.errors |= *cell.begin == '#';
            words.repeated |= same;
        }
        changes += previous && !same;
        previous = &row->cells[i];
        count++;
    }
    words.uniform = count > 1 && changes == 0;
    return words;
}

enum row_role words_judge(struct sample *sample, size_t index, size_t values, bool under_header)
{
    const struct record *row = row_load(&sample->record, sample, index);
    const struct record *below = row_load(&sample->other, sample, values);
    struct words words = words_count(row, below);
    if (words.errors || rows_share_a_date(row, below))
        return ROLE_DATA;
    const bool ornamental = words.ornaments > 0 && words.names + words.numerals == 0;
    // In "Japan,-" and "Japan,(D)" the marks stand for values.
    if (words.labelled && words.units == words.rules && (under_header || ornamental))
        return ROLE_DATA;
    if (ornamental && (words.units || !words.uniform))
        return ROLE_UNITS;
    // A lone unit may as well be a faulty value, in a row that its first cell names.
    bool lone =
        words.names + words.numerals + words.ornaments < 2 && record_classify(row, 0) != CELL_EMPTY;
    if (under_header)
        return words.units && !lone ? ROLE_UNITS : ROLE_DATA;
    if (words.names + words.ornaments > 0)
        return words.uniform && !words.units ? ROLE_DATA : ROLE_NAMES;
    return words.numerals > 1 && !words.repeated ? ROLE_NAMES : ROLE_DATA;
}

// ---- A row with numbers -------------------------------------------------------------------------

// Whether the cells from `from` on count up by one from between `low` and `high`.
static bool cells_count_up(const struct record *record, size_t from, int low, int high)
{
    for (size_t i = from; i < record->filled; i++) {
        struct span cell = record->cells[i];
        int32_t value;
        if (number_parse(&value, AXF_I32, cell.begin, cell.end, 0) != NUMBER_STORED ||
            value < low || value > high)
            return false;
        low = high = value + 1;
    }
    return record->filled > from;
}

// "country,2020,2021", and ",0,1,2" as pandas writes it.
static bool row_names_by_number(const struct record *row, const struct record *below)
{
    if (row->separator == SEPARATOR_BLANKS)
        return false;
    if (record_classify(row, 0) == CELL_EMPTY && cells_count_up(row, 1, 0, 0))
        return cell_is(below->cells[0], "0") || record_classify(below, 0) > CELL_WORD;
    size_t names = 0;
    while (record_classify(row, names) == CELL_TEXT)
        names++;
    return names > 0 && row->filled > names + 1 &&
           cells_count_up(row, names, FIRST_YEAR, LAST_YEAR) &&
           !cells_count_up(below, names, FIRST_YEAR, LAST_YEAR);
}

// A cell of the first row, and what stands below it.
struct column {
    enum cell_kind kind;
    double value;
    bool whole;             // it is written without a decimal mark
    size_t numbers, marked; // below; and how many of those have a mark
    double first, low, high;
    bool recurs; // its text stands below too
    bool falls;  // below, somewhere
    bool padded; // a whole number below is written with a decimal mark
};

static void columns_weigh(struct column *columns, size_t width, struct sample *sample, size_t index)
{
    const struct record *row = row_load(&sample->record, sample, index);
    for (size_t i = 0; i < width; i++) {
        columns[i] = (struct column){.kind = record_classify(row, i),
                                     .whole = !cell_has_mark(row->cells[i]),
                                     .low = INFINITY,
                                     .high = -INFINITY};
        cell_number(&columns[i].value, row->cells[i]);
    }
    for (size_t next = index + 1; next < sample->count && next <= index + WEIGHED_ROWS; next++) {
        const struct record *below = row_load(&sample->other, sample, next);
        for (size_t i = 0; i < width && i < below->filled; i++) {
            struct column *column = &columns[i];
            double value;
            column->recurs |= cells_are_equal(row->cells[i], below->cells[i]);
            if (!cell_number(&value, below->cells[i]))
                continue;
            column->first = column->numbers++ ? column->first : value;
            column->marked += cell_has_mark(below->cells[i]);
            column->falls |= value < column->high;
            column->padded |= cell_has_mark(below->cells[i]) && value == floor(value);
            column->low = fmin(column->low, value);
            column->high = fmax(column->high, value);
        }
    }
}

// How the first row's numbers compare with one another and with their columns. Each holds of all.
struct traits {
    size_t count;
    bool rising, falling;
    bool even;    // in equal steps, and the row below is not
    bool outside; // their columns' ranges
    bool apart;   // far outside
    bool whole_over_fractions;
    bool years; // and the columns are not all years too
    double least;
};

static bool steps_are_equal(double a, double b, double c)
{
    return fabs((c - b) - (b - a)) <= 1e-6 * fabs(b - a);
}

static struct traits traits_find(const struct column *columns, size_t width)
{
    struct traits traits = {0, true, true, true, true, true, true, true, INFINITY};
    const struct column *last = NULL, *before = NULL;
    bool even_below = true, years_below = true;
    for (const struct column *column = columns; column < columns + width; column++) {
        if (column->kind != CELL_NUMBER || column->numbers == 0)
            continue;
        double distance = fmax(column->low - column->value, column->value - column->high);
        // A row or two show no spread, so then only a far greater magnitude counts.
        double spread = column->numbers > 2 && column->high > column->low
                            ? column->high - column->low
                            : fmax(fabs(column->low), fabs(column->high));
        traits.outside &= distance > 0;
        traits.apart &= distance > APART_SPREADS * spread;
        traits.whole_over_fractions &= column->whole && column->marked > 0;
        traits.years &= column->whole && column->value >= FIRST_YEAR && column->value <= LAST_YEAR;
        years_below &= column->low >= FIRST_YEAR && column->high <= LAST_YEAR;
        traits.least = fmin(traits.least, column->value);
        traits.rising &= !last || column->value > last->value;
        traits.falling &= !last || column->value < last->value;
        traits.even &= !before || steps_are_equal(before->value, last->value, column->value);
        even_below &= !before || steps_are_equal(before->first, last->first, column->first);
        before = last;
        last = column;
        traits.count++;
    }
    traits.even &= traits.count > 2 && !even_below && (traits.rising || traits.falling);
    traits.years &= traits.count > 1 && !years_below && (traits.rising || traits.falling);
    return traits;
}

// As "Sample,400,450,500" does, whose first cell may as well be the name of a row.
static bool labelled_numbers_may_name(const struct traits *traits, size_t rows)
{
    if (traits->count < 2)
        return traits->count == 1 && traits->apart;
    return traits->apart || traits->years || (traits->whole_over_fractions && rows > 1) ||
           ((traits->rising || traits->falling) && (traits->count > 2 || traits->outside));
}

static bool bare_numbers_may_name(const struct traits *traits)
{
    if (traits->count < 3)
        return traits->count == 2 && traits->rising && (traits->apart || traits->years);
    bool scale = traits->even &&
                 (traits->whole_over_fractions || (traits->count > 3 && traits->least >= 100));
    return (traits->rising || traits->falling) && (traits->apart || traits->years || scale);
}

// pandas numbers the columns of a frame that has no names, and writes every float with a point.
static bool row_may_number_columns(const struct record *row, const struct record *below,
                                   const struct column *first)
{
    // Times and running totals begin with a true 0.
    if (row->count == 1)
        return cell_is(row->cells[0], "0") && first->numbers > 1 &&
               first->marked == first->numbers && (first->padded || first->falls);
    bool binary = row->filled == 2 && first[0].marked + first[1].marked == 0 &&
                  fmax(first[0].high, first[1].high) <= 1;
    return row->filled > 1 && !binary && cells_count_up(row, 0, 0, 0) &&
           !cells_count_up(below, 0, 0, (int)row->filled);
}

// A word that heads a column of names far more often than it names a row.
static bool cell_is_heading(struct span cell)
{
    static const char *const words[] = {"country", "date",    "gene",   "id",         "item",
                                        "label",   "name",    "region", "sample",     "site",
                                        "state",   "station", "time",   "wavelength", "year"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (cell_is(cell, words[i]))
            return true;
    return false;
}

enum row_role numbers_judge(struct sample *sample, size_t index)
{
    if (index + 1 >= sample->count || !row_fits(&sample->rows[index], &sample->rows[index + 1]))
        return ROLE_DATA;
    struct column columns[WEIGHED_COLUMNS] = {0};
    size_t width = sample->rows[index].filled;
    width = width < WEIGHED_COLUMNS ? width : WEIGHED_COLUMNS;
    columns_weigh(columns, width, sample, index);
    const struct record *row = &sample->record;
    const struct record *below = row_load(&sample->other, sample, index + 1);
    if (row_names_by_number(row, below))
        return ROLE_NAMES;

    bool labelled = columns[0].kind == CELL_EMPTY, recurs = false;
    for (size_t i = 0; i < width; i++) {
        if (columns[i].kind == CELL_TEXT && record_classify(below, i) == CELL_NUMBER)
            return ROLE_UNCLEAR;
        labelled |= columns[i].kind == CELL_TEXT;
        recurs |= columns[i].kind == CELL_TEXT && columns[i].recurs;
    }
    if (recurs || rows_share_a_date(row, below))
        return ROLE_DATA;
    if (cell_is_heading(row->cells[0]))
        return ROLE_UNCLEAR;
    struct traits traits = traits_find(columns, width);
    // A grid's corner may be a 0, above the coordinates of its rows.
    struct traits past_corner = traits_find(columns + 1, width > 3 ? width - 1 : 0);
    bool may_name = labelled
                        ? labelled_numbers_may_name(&traits, sample->count - index - 1)
                        : bare_numbers_may_name(&traits) || bare_numbers_may_name(&past_corner) ||
                              row_may_number_columns(row, below, columns);
    return may_name ? ROLE_UNCLEAR : ROLE_DATA;
}
