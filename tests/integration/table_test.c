// The reader of text tables, without a daemon. Every text is read whole and a byte at a time.
#include "client/common/number.h"
#include "client/formats/table/table.h"
#include "proto/dtype.h"
#include "tests/support/trickle.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TestSuite(table, .timeout = 120);

struct options {
    struct table_options table;
    axf_dtype dtype;
    const char *missing;
};

// "<a><b>1 2/3 4/" and then " ?" for each doubt and " -" for each other remark; or "!" and the
// failure. For the caller to free.
static char *table_render(struct trickle source, struct options options)
{
    struct remarks remarks = {0};
    struct table_source text_source = {trickle_read, &source,       "t",
                                       &remarks,     options.dtype, options.missing};
    char *text, *elements;
    size_t length, bytes;
    struct table *table;
    struct failure failure;
    ptrdiff_t count = -1;
    FILE *stream = open_memstream(&text, &length), *sink = open_memstream(&elements, &bytes);
    char piece[37]; // cuts rows and elements
    if (table_open(&table, &text_source, &options.table, &failure))
        while ((count = table_read(piece, sizeof piece, table, &failure)) > 0)
            fwrite(piece, 1, (size_t)count, sink);
    fclose(sink);
    if (count < 0) {
        fprintf(stream, "!%s", failure.text);
    } else {
        const axf_view *view = table_view(table);
        int64_t columns = view->rank == 2 ? view->shape[1] : 1;
        for (int64_t i = 0; table_labels(table) && i < columns; i++)
            fprintf(stream, "<%s>", table_labels(table)[i]);
        for (int64_t i = 0; i < (int64_t)bytes / dtype_size((enum dtype)view->dtype); i++) {
            char number[NUMBER_BYTES];
            number_format(number, view->dtype, elements, i);
            fprintf(stream, "%s%c", number, (i + 1) % columns ? ' ' : '/');
        }
        for (size_t i = 0; i < remarks.count; i++)
            fputs(remarks.items[i].kind == REMARK_DOUBT ? " ?" : " -", stream);
    }
    remarks_free(&remarks);
    table_close(table);
    free(elements);
    fclose(stream);
    return text;
}

// Of a failure, `expected` is the start.
static void bytes_expect(const char *text, size_t size, const char *expected,
                         struct options options)
{
    for (int whole = size > 1 << 20; whole < 2; whole++) {
        char *found = table_render((struct trickle){text, size, whole ? size : 1, false}, options);
        size_t length = strlen(expected) + (*expected != '!');
        cr_expect(strncmp(found, expected, length) == 0, "%.200s\ngave %.300s\nnot %.300s", text,
                  found, expected);
        free(found);
    }
}

#define EXPECT(text, expected) EXPECT_WITH(text, expected, .dtype = 0)
#define EXPECT_WITH(text, expected, ...) \
    bytes_expect(text, sizeof(text) - 1, expected, (struct options){__VA_ARGS__})

// `first`, then `count` times `repeated`, then `last`. For the caller to free.
static char *text_repeat(const char *first, const char *repeated, size_t count, const char *last)
{
    size_t size = strlen(repeated);
    char *text = malloc(strlen(first) + count * size + strlen(last) + 1);
    cr_assert(text);
    char *next = stpcpy(text, first);
    for (size_t i = 0; i < count; i++)
        next = mempcpy(next, repeated, size);
    stpcpy(next, last);
    return text;
}

static void repeat_expect(const char *first, const char *repeated, size_t count, const char *last,
                          const char *expected)
{
    char *text = text_repeat(first, repeated, count, last);
    bytes_expect(text, strlen(text), expected, (struct options){0});
    free(text);
}

Test(table, variants_give_the_clean_table)
{
    static const char *const texts[] = {
        "a,b\n1234.5,-2\n3,0.25\n",
        "a,b\r\n1234.5,-2\r\n3,0.25",
        "a,b\r1234.5,-2\n3,0.25\r",
        "\357\273\277a,b\n1234.5,-2\n3,0.25\n",
        "a;b\n1234.5;-2\n3;0.25\n",
        "a;b\n1234,5;-2\n3;0,25\n",
        "a;b\n1.234,5;-2\n3;0,25\n",
        "a;b\n1\302\240234,5;\342\210\2222\n3;0,25\n",
        "a;b\n1'234.5;-2\n3;.25\n",
        "a\tb\n1 234,5\t-2\n3\t0,25\n",
        "a, b\n1234.5, \342\200\2232\n3, .25\n",
        "a|b\n1234.5|-2\n3|0.25\n",
        "  a    b\n 1234.5 \t-2 \n3  0.25\n",
        "a b\n1234,5 -2\n3 0,25\n",
        "a ,\tb \n1234.5,\t-2\n+3.,\t2.5E-1\n",
        "\"a\",\"b\"\n\"1,234.5\", \"-2\"\n3,\"0.25\"\n",
        "a,b\n\"1234,5\",-2\n3,\"0,25\"\n",
        "\"a\"\t \"b\"\n1.2345D+03 \"-2\"\n3 0.25\n",
        "\n# made today\na,b\n\n1234.5,-2 # first\n  \n#9,9\n3,0.25\n\n",
        "# a,b\n1234.5,-2\n3,0.25\n",
        "sep=:\na:b\n1234.5:-2\n3:0.25\n",
        "Results of run 5\na b\n1234.5 -2\n3 0.25\n",
        "Report,\n,\na,b\n1234.5,-2\n3,0.25\n",
        "Values,\na,b\n(s),[V]\n1234.5,-2\n3,0.25\n",
        "Operator,Bob\nRate,100\n\na,b\ns,V\n1234.5,-2\n3,0.25\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        bytes_expect(texts[i], strlen(texts[i]), "<a><b>1234.5 -2/3 0.25/", (struct options){0});
}

Test(table, what_may_hide_a_nan_is_left_out_with_a_doubt)
{
    EXPECT(",,\na,b,\n,,\n1234.5,-2,\n3,0.25,\n,,\n,,\n", "<a><b>1234.5 -2/3 0.25/ ?");
    EXPECT("Rate,100\na,b\n-,-\n1234.5,-2\n3,0.25\n", "<a><b>1234.5 -2/3 0.25/ ?");
    EXPECT("1,\n2,\n3,\n", "1/2/3/ ?");
    EXPECT("a,b\n1,2\n,\n", "<a><b>1 2/ ?");
    EXPECT("v\n1\n\n2\n", "<v>1/2/ ?");
    EXPECT("a,b,\n1,2,\n", "<a><b>1 2/");
}

Test(table, a_byte_order_mark_names_the_encoding)
{
    EXPECT("\377\376\351\0\r\0\n\0"
           "1\0\r\0\n\0",
           "<\303\251>1/");
    EXPECT("\376\377\330\075\336\000\0\n\0"
           "1",
           "<\360\237\230\200>1/");
    EXPECT("\377\376\0\0"
           "7\0\0\0",
           "7/");
    EXPECT("\377\376"
           "1\0\n\0"
           "2",
           "!line 2: not valid UTF-16LE");
    EXPECT("1\0\n\0", "!line 1: holds a NUL byte");
    EXPECT("\260C\n1\n", "<\260C>1/");
}

Test(table, headers_are_told_from_data)
{
    EXPECT("7, .5\n9, .25\n", "7 0.5/9 0.25/");
    EXPECT("Title\n1,2.5\n3,4\n", "1 2.5/3 4/");
    EXPECT("(s),(V)\n1,2\n", "1 2/");
    EXPECT("Channel 1\n0.5\n2\n", "<Channel 1>0.5/2/");
    EXPECT("Report\n\"\"\nv\n1\n", "<v>1/");
    EXPECT("true,pred\n1,0\n", "<true><pred>1 0/");
    EXPECT("Run 1\tRun 2\n1\t2\n", "<Run 1><Run 2>1 2/");
    EXPECT(",0,1\n0,1.5,2.5\n", "<column 0><0><1>0 1.5 2.5/");
    EXPECT("\"a\nb\",\"c,\"\"d\"\"\"\n1,2\n", "<a\nb><c,\"d\">1 2/");
    EXPECT_WITH("name,2020,2021\nA,1,2\n", "<2021>2/", .table.columns = "2021");
    EXPECT_WITH("Station,12\n\ndate,a,b\n2024-01-01,1,2\n", "<a><b>1 2/", .table.columns = "1:");
}

Test(table, headers_that_look_like_numbers_are_read)
{
    EXPECT("month,day,2000,2001\n1,1,5,6\n", "<month><day><2000><2001>1 1 5 6/");
    EXPECT("0-1,1-2\n5,6\n", "<0-1><1-2>5 6/");
    EXPECT("400nm,450nm\n0.1,0.2\n", "<400nm><450nm>0.1 0.2/");
    // R leaves the column of row names without a heading.
    EXPECT("\"a\" \"b\"\n\"1\" 5 6\n\"2\" 7 8\n", "<a><b>5 6/7 8/ -");
    EXPECT("a,b\nx,5,6\ny,7,8\n", "<a><b>5 6/7 8/ -");
}

Test(table, a_first_row_that_may_name_the_columns_is_never_averaged_in)
{
    static const char *const texts[] = {
        "Sample,400,450,500\nA,0.1,0.2,0.3\nB,0.3,0.4,0.5\n",
        "Sample\t400.5\t450.25\t500\nA\t0.1\t0.2\t0.3\nB\t0.3\t0.4\t0.5\n",
        "country,2000,2005,2010\na,1,2,3\nb,3,4,5\n",
        "country,2010,2005,2000\na,1,2,3\nb,3,4,5\n",
        ",400,450,500\n1,0.1,0.2,0.3\n2,0.3,0.4,0.5\n",
        "w,400,500\n1,2,3\n",
        "Land,2010,2020\na,1500,2500\nb,3000,1800\n",
        "Sample,260,280\nA,120,300\nB,400,150\n",
        "2019,2020,2021\n1500,2500,1900\n3000,1800,2300\n",
        "400,410,420,430\n100,900,300,1200\n800,200,700,350\n",
        "0\n10.0\n20.5\n",
        "0,1,2\n10.0,20,30\n30.0,40,50\n",
        "0,1,2\n0.5,0.25,1.5\n",
        "400,450,500\n0.1,0.2,0.3\n0.3,0.4,0.5\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        bytes_expect(texts[i], strlen(texts[i]), "!line 1 is ambiguous: give --header yes",
                     (struct options){.table.columns = "1:"});
    EXPECT_WITH("Sample,400,450\nA,0.1,0.2\n", "<400><450>0.1 0.2/",
                .table.columns = "1:", .table.header = TABLE_HEADER_YES);
    EXPECT_WITH("0,1,2\n10.0,20,30\n", "0 1 2/10 20 30/", .table.header = TABLE_HEADER_NO);
    EXPECT("1,2,3\n4,5,6\n", "1 2 3/4 5 6/");
    EXPECT("0,1,2\n3,4,5\n", "0 1 2/3 4 5/");
    EXPECT("0\n1\n2\n", "0/1/2/");
    EXPECT("0\n0.1\n0.25\n", "0/0.1/0.25/");
    EXPECT("0,1\n1,0\n", "0 1/1 0/");
    EXPECT(",0\n0,10.5\n1,20.5\n", "<column 0><0>0 10.5/1 20.5/");
    EXPECT_WITH("A,1,7\nB,3,2\nC,2,9\n", "1 7/3 2/2 9/", .table.columns = "1:");
}

Test(table, units_and_a_loggers_preamble_are_passed_over)
{
    EXPECT("t,U,f\n(s),(V),(1/s)\n1,2,3\n", "<t><U><f>1 2 3/");
    EXPECT_WITH("\"TOA5\",\"site\",\"CR1000\",\"1234\",\"Std.22\",\"CPU:a.CR1\",\"9\",\"Table1\"\n"
                "\"TIMESTAMP\",\"RECORD\",\"AirT\"\n\"TS\",\"RN\",\"Deg C\"\n\"\",\"\",\"Avg\"\n"
                "\"2024-01-01 00:00:00\",0,1.5\n\"2024-01-01 00:10:00\",1,\"NAN\"\n",
                "<RECORD><AirT>0 1.5/1 nan/", .table.columns = "1:");
#define GRID                                                                            \
    "ncols 3\nnrows 2\nxllcorner 0.0\nyllcorner 0.0\ncellsize 50\nNODATA_value -9999\n" \
    "1 5 2\n-9999 3 4\n"
    char *found =
        table_render((struct trickle){GRID, sizeof GRID - 1, 1, false}, (struct options){0});
    cr_expect(strstr(found, "--skip-rows 6 --missing -9999"), "%s", found);
    free(found);
    EXPECT_WITH(GRID, "1 5 2/nan 3 4/", .table.skip_rows = 6, .missing = "-9999");
}

Test(table, a_named_row_of_marks_is_no_row_of_units)
{
    EXPECT_WITH("r,v\nJP,-\nUS,1\n", "!line 2, column 1 (v): '-' is not", .table.columns = "v");
    EXPECT_WITH("r,v\nJP,(D)\nUS,1\n", "!line 2, column 1 (v): '(D)' is not", .table.columns = "v");
    EXPECT_WITH("r,v,w\nJP,-,x\nUS,1,2\n", "!line 2, column 1 (v)", .table.columns = "1:");
    EXPECT_WITH("JP,-\nUS,1\nEU,4\n", "!line 1, column 1", .table.columns = "1");
    EXPECT_WITH("r,v\n(blank),-\nUS,1\n", "!line 2, column 1 (v)", .table.columns = "v");
    EXPECT("lat,lon\n59.9°,10.7°\n-12,-77\n", "!line 2, column 0 (lat)");
    EXPECT("a,b\nпропала,ошибка\n1,2\n", "!line 2, column 0 (a)");
    EXPECT("lat,T\n°N,\xb0"
           "C\n1,2\n",
           "<lat><T>1 2/");
    EXPECT_WITH("r,v\nJP,-\nUS,1\n", "<v>nan/1/", .table.columns = "v", .missing = "-");
    EXPECT_WITH("r,v,w\nname,-,kg\nUS,1,2\n", "<v><w>1 2/", .table.columns = "1:");
}

Test(table, a_second_header_drops_no_table_above_it)
{
    EXPECT_WITH("name,h,w\nAnn,160,55\nBob,180,80\n\nh,kg\n170,67\n", "!line 5",
                .table.columns = "h");
    EXPECT_WITH("id,v\na,1\nid,v,extra\nb,2,3\n", "!line 3", .table.columns = "v");
    EXPECT("Setting,Value\nRate,100\nGain,2\n\nt,U\n1,2\n", "<t><U>1 2/");
}

Test(table, a_stated_header_may_look_like_units)
{
#define ROWS_OF_IONS "A,10.1,30.5\nB,11.0,38.1\nC,13.2,33.0\n"
    EXPECT_WITH("site,[Na],[Cl]\n" ROWS_OF_IONS, "<[Na]>10.1/11/13.2/", .table.columns = "1",
                .table.header = TABLE_HEADER_YES);
    EXPECT_WITH("x,NA\ny,true\n", "<NA>1/", .table.columns = "1", .table.header = TABLE_HEADER_YES);
    EXPECT_WITH("site,(kg),(m)\n" ROWS_OF_IONS, "<(kg)>10.1/11/13.2/", .table.columns = "1",
                .table.header = TABLE_HEADER_YES);
}

Test(table, summary_rows_never_count_as_data)
{
#define ROWS "name,y\na,10\nb,30\n"
    EXPECT_WITH(ROWS "Mean,20\nSD,14.1\n",
                "!line 4: 'Mean' heads a summary of the rows above, which would count as data; "
                "give --skip-footer 2",
                .table.columns = "y");
    EXPECT_WITH(ROWS "Mean,20\nSD,14.1\n", "<y>10/30/", .table.columns = "y",
                .table.skip_footer = 2);
    EXPECT_WITH(ROWS "SD,14.1\nCV%,70\nMean (n=2),20\n95% CI,3\n",
                "!line 4: 'SD' heads a summary of the rows above, which would count as data; "
                "give --skip-footer 4",
                .table.columns = "y");
    EXPECT_WITH(ROWS "All,40\n", "!line 4: 'All' heads", .table.columns = "y");
    EXPECT_WITH(ROWS "Total sales,40\n", "!line 4: 'Total' heads", .table.columns = "y");
    EXPECT_WITH("name,y\nMean,20\nSD,14.1\na,10\nb,30\n", "!line 2: the row is headed as a summary",
                .table.columns = "y");
    EXPECT_WITH(ROWS "Gesamtergebnis,40\n", "!line 4: 'Gesamtergebnis' heads",
                .table.columns = "y");
    EXPECT_WITH(ROWS "TOTAL:,40\n", "!line 4: 'Total' heads", .table.columns = "y");
    EXPECT_WITH(ROWS "\nmin,10\nmax,30\n", "!line 5: 'Min' heads", .table.columns = "y");
    EXPECT_WITH("name,y\nTotal,40\na,10\nb,30\n", "!line 2: the row is headed as a total",
                .table.columns = "y");
    EXPECT_WITH(ROWS "Total,40\n", "<y>10/30/40/", .table.columns = "y",
                .table.summary_kept = true);
    EXPECT_WITH("state,y\nND,1\nSD,2\n", "<y>1/2/", .table.columns = "y");
    EXPECT_WITH("stat,y\nmean,1\nmedian,2\n", "<y>1/2/", .table.columns = "y");
}

Test(table, text_columns_are_left_out_where_results_are_by_column)
{
    EXPECT_WITH("date,t,site,h\n2024-01-01,1,A,2\n2024-01-02,3,B,4\n", "<t><h>1 2/3 4/ -",
                .table.use = TABLE_BY_COLUMN);
    EXPECT_WITH(",a\n0,5\n1,6\n", "<a>5/6/ -", .table.use = TABLE_POOLED);
    EXPECT_WITH("t,h\n1,2\nwarm,4\n3,5\n", "!line 3, column 0 (t): 'warm'",
                .table.use = TABLE_BY_COLUMN);
    EXPECT_WITH("t,h\nwarm,4\n3,5\n", "!line 2, column 0 (t): 'warm'",
                .table.use = TABLE_BY_COLUMN);
    EXPECT_WITH("site,t,h\nA,1,2\n", "!line 2, column 0 (site): 'A'", .table.use = TABLE_POOLED);
}

Test(table, codes_that_begin_with_a_hash_are_data)
{
    EXPECT_WITH("id,v\n#A17,100\n#A18,200\n", "<v>100/200/", .table.columns = "v");
    EXPECT_WITH("id,v\nA17,100\n#A18,200\n", "<v>100/200/ -", .table.columns = "v");
}

Test(table, missing_cells_are_nan)
{
    EXPECT("a,b\n?,-1.#IND\n#NULL!,1.#QNAN0\n1,2\n", "<a><b>nan nan/nan nan/1 2/");
    EXPECT_WITH("a,b\nOVER,OVER\nOVER,OVER\n1,2\n", "<a><b>nan nan/nan nan/1 2/",
                .missing = "OVER");
    EXPECT_WITH("1,-999.0\n-9.99e2,n.d.\n", "1 nan/nan nan/", .missing = "-999,n.d.");
    EXPECT("a,b,c\n,NA,\n1,null,\n", "<a><b><c>nan nan nan/1 nan nan/");
    EXPECT("#N/A,1\n-Inf,TRUE\n", "nan 1/-inf 1/");
    EXPECT("1\t\t3\n4\t5\t6\n", "1 nan 3/4 5 6/");
    EXPECT("1,2,\n4,5,6\n", "1 2 nan/4 5 6/");
    EXPECT("x\n\"\"\nn/a\n1\n", "<x>nan/nan/1/");
    EXPECT_WITH("name,v\nA,\nB,2\nC,\n3M,4\n", "<v>nan/2/nan/4/", .table.columns = "v");
    EXPECT_WITH("t,v\n2024-01-01,\n2024-01-02,2\n", "<v>nan/2/", .table.columns = "v");
}

Test(table, separators_alone_are_a_row_only_between_rows)
{
    EXPECT("a,b\n1,2\n,\n3,4\n", "<a><b>1 2/nan nan/3 4/");
    EXPECT(";\n1;2\n;\n\n# c\n ; \n3;4\n;\n5;6\n;\n", "1 2/nan nan/nan nan/3 4/nan nan/5 6/ ?");
    EXPECT("1\t2\n\t\n3\t4\n", "1 2/nan nan/3 4/");
    EXPECT("1,2\n\"\",\"\"\n\"3\",4\n", "1 2/nan nan/3 4/");
    EXPECT("1 2\n \t \n3 4\n", "1 2/3 4/");
    EXPECT_WITH("name,v\nA,1\n,\nB,2\n", "<v>1/nan/2/", .table.columns = "v");
    EXPECT_WITH("1,2\n,\n,\n3,4\n", "!line 2: a row of empty cells", .dtype = AXF_I32);
    EXPECT_WITH(",\n1,2\n,\n", "1 2/ ?", .dtype = AXF_I32);
    char *expected = text_repeat("1 2/", "nan nan/", 40000, "3 4/");
    repeat_expect("1,2\n", ",\n", 40000, "3,4\n", expected);
    free(expected);
}

Test(table, no_spelling_of_nan_or_infinity_passes_for_a_header)
{
    EXPECT("-nan(ind)\n1\n", "nan/1/");
    EXPECT("\342\210\236,-\342\210\236\n1,2\n", "inf -inf/1 2/");
}

Test(table, no_faulty_row_is_passed_over)
{
    EXPECT("1,x,3\n4,5,6\n", "!line 1 is ambiguous: give --header");
    EXPECT_WITH("1,x,3\n4,5,6\n", "!line 1, column 1: 'x'", .table.header = TABLE_HEADER_NO);
    EXPECT("x\noops\n1\n", "!line 2, column 0 (x): 'oops' is not a number");
    EXPECT("12 kg\n3\n", "!line 1, column 0: '12 kg' is not a number");
    EXPECT("a,b\n#DIV/0!,#REF!\n2,3\n", "!line 2, column 0 (a): '#DIV/0!' is not a number");
    EXPECT("a,b\nERR,\n2,3\n", "!line 2, column 0 (a): 'ERR'");
    EXPECT("1,2\nx,y\n3,4\n", "!line 2, column 0: 'x'");
    EXPECT("a,b\n1,2\n\n3\n", "!line 4: 1 cell, from '3', but the table has 2 columns");
    EXPECT("a,b\r\n1,2\r\n3,4,5\r\n", "!line 3: 3 cells");
    EXPECT("a,b\n1,2,3\n", "!line 2: 3 cells, but line 1 names 2 columns");
    EXPECT("\"a\nb\",c\n1,2\n3,x\n", "!line 4, column 1 (c): 'x'");
    EXPECT("a,b\n1,\"2\n3,4\n", "!line 2: a quote is never closed");
    EXPECT("a,b\n1,2\n\"3\"4,5\n", "!line 3: a quote stands inside a cell");
    EXPECT("a;b\n1,5;1.23.456\n", "!line 2, column 1 (b): '1.23.456' is not a number");
    EXPECT("a,b\n", "!holds no rows of numbers");
    EXPECT_WITH("name,v\nA,oops\nB,2\n", "!line 2, column 1 (v): 'oops'", .table.columns = "v");
    EXPECT_WITH("name,v\nA,1\nB,oops\n7,4\n", "!line 3, column 1 (v): 'oops'",
                .table.columns = "v");
    EXPECT("ch1,ch2\nOVER,OVER\nOVER,OVER\n1,2\n", "!line 2, column 0 (ch1): 'OVER'");
    EXPECT("ch1,ch2\nOVER,UNDER\n1,2\n", "!line 2, column 0 (ch1): 'OVER'");
    EXPECT("a,b\nM,M\nM,M\n1,2\n", "!line 2, column 0 (a): 'M'");
    EXPECT("a,b\nN/D,N/D\n1,2\n", "!line 2, column 0 (a): 'N/D'");
    EXPECT("OVER,OVER\n1,2\n", "!line 1, column 0: 'OVER'");
}

Test(table, no_error_passes_for_a_comment_or_a_unit)
{
    EXPECT("1\n#\302\241VALOR!\n2\n", "!line 2, column 0: '#\302\241VALOR!' is not a number");
    EXPECT("1\n#\320\235/\320\224\n2\n", "!line 2, column 0: '#");
    EXPECT("#Error\n2\n", "!line 1, column 0: '#Error' is not a number");
    EXPECT("1\n#Num!\n", "!line 2, column 0: '#Num!' is not a number");
    EXPECT("a,b\n1,2\n#####,1\n3,4\n", "!line 3: ambiguous");
    EXPECT("a,b\nERR,ERR\n1,2\n", "!line 2, column 0 (a): 'ERR' is not a number");
    EXPECT("error,missing\n1,2\n", "<error><missing>1 2/");
    EXPECT("#Errors follow\n#x,y\n1,2\n#####\n#3,4\n#note\n5,6\n", "<x><y>1 2/5 6/");
    EXPECT("1 2\n#rate 100\n3 4\n", "1 2/3 4/");
    EXPECT("#Error of the fit\n1\n#note\n2\n", "1/2/");
}

Test(table, what_is_ambiguous_is_refused_until_it_is_settled)
{
    EXPECT("1.234;2\n", "!line 1, column 0: '1.234' is ambiguous");
    EXPECT_WITH("1.234;2\n", "1.234 2/", .table.decimal = '.');
    EXPECT_WITH("1.234;2\n", "1234 2/", .table.decimal = ',');
    EXPECT("1.234;2\n3;4,5\n", "1234 2/3 4.5/");
    EXPECT("1,234;2\n", "1.234 2/");
    EXPECT("1.234\t2\n", "1.234 2/");
    EXPECT("1,234\t2\n", "!line 1, column 0: '1,234' is ambiguous");
    EXPECT("1.5;2,5\n", "!line 1, column 1: '2,5' is not a number in a table whose decimal mark");
    EXPECT("x\n1,5\n2,25\n", "!line 2: '1,5' is ambiguous");
    EXPECT("1,5\n2,05\n", "!line 1: '1,5' is ambiguous");
    EXPECT_WITH("x\n1,5\n2\n", "<x>1.5/2/", .table.decimal = ',');
    EXPECT_WITH("x\n1,5\n2,25\n", "1 5/2 25/", .table.decimal = '.');
    EXPECT("x\n1 234\n5 678\n", "!line 2: '1 234' is ambiguous");
    EXPECT("1 234,5\n", "!line 1: '1 234,5' is ambiguous");
    EXPECT_WITH("name,v\n#red,5\nblue,7\n", "!line 2: ambiguous", .table.columns = "v");
}

Test(table, columns_are_picked_by_name_number_and_range)
{
#define TEXT "id,Temp,x,X,\"p,q\"\nRun 1,1,2,3,4\n"
    EXPECT(TEXT, "!line 2, column 0 (id): 'Run 1' is not a number; --columns");
    EXPECT_WITH(TEXT, "<X><Temp>3 1/", .table.columns = "X, temp");
    EXPECT_WITH(TEXT, "<Temp><x><p,q>1 2 4/", .table.columns = "1:3,-1");
    EXPECT_WITH(TEXT, "<p,q>4/", .table.columns = "p,q");
    EXPECT_WITH(TEXT, "!--columns: no column '5'; the table has columns 0 to 4, named id, Temp",
                .table.columns = "5");
    EXPECT_WITH(TEXT, "!--columns: no column ''", .table.columns = "x,");
    EXPECT_WITH(TEXT, "!--columns: column 2 is picked twice", .table.columns = "x,1:");
    EXPECT_WITH("a,a,b\n1,2,3\n", "!--columns: 2 columns are named 'a'", .table.columns = "a");
    EXPECT_WITH("name\tv\nRun 1\t5\nRun 2\t6\n", "<v>5/6/", .table.columns = "1");
    EXPECT_WITH("name;v\nSmith, John;3,5\n", "<v>3.5/", .table.columns = "1");
}

Test(table, many_columns_are_picked_from_many)
{
    char *text, *choice, *expected;
    size_t size, ignored;
    FILE *table = open_memstream(&text, &size), *names = open_memstream(&choice, &ignored);
    FILE *result = open_memstream(&expected, &ignored);
    for (int i = 0; i < 100000; i++)
        fprintf(table, "%s%d%c", i < 50000 ? "g" : "", i % 50000, (i + 1) % 50000 ? ',' : '\n');
    for (int i = 49990; i >= 0; i -= 10) {
        fprintf(names, "G%d%s", i, i ? "," : "");
        fprintf(result, "<g%d>", i);
    }
    for (int i = 49990; i >= 0; i -= 10)
        fprintf(result, "%d%c", i, i ? ' ' : '/');
    fclose(table);
    fclose(names);
    fclose(result);
    bytes_expect(text, size, expected, (struct options){.table.columns = choice});
    free(text);
    free(choice);
    free(expected);
}

Test(table, a_dtype_takes_only_what_it_holds)
{
    EXPECT_WITH("9007199254740993\n1e3\n", "9007199254740993/1000/", .dtype = AXF_I64);
    EXPECT("9007199254740993\n", "!line 1, column 0: '9007199254740993'");
    EXPECT("9007199254740992\n0.7500-101\n", "9007199254740992/7.5e-102/");
    EXPECT_WITH("true,0\n1,False\n", "true false/true false/", .dtype = AXF_BOOL);
    EXPECT_WITH("0.1\n-inf\n", "0.099975586/-inf/", .dtype = AXF_F16);
    EXPECT_WITH("1\n256\n", "!line 2, column 0: '256' is out of range for u8", .dtype = AXF_U8);
    EXPECT_WITH("1.5\n", "!line 1, column 0: '1.5' is not a whole number", .dtype = AXF_I32);
    EXPECT_WITH("1,2\n,3\n", "!line 2, column 0: '' stands for NaN", .dtype = AXF_I32);
    EXPECT_WITH("inf\n", "!line 1, column 0: 'inf' stands for infinity", .dtype = AXF_F8E4M3);
}

Test(table, rows_past_the_sample_are_held_to_its_layout)
{
    char *expected = text_repeat("", "1 2/", 40000, "3.5 4/");
    repeat_expect("", "1;2\r\n", 40000, "3,5;4", expected);
    free(expected);
    repeat_expect("", "1.234\t2\n", 20000, "1,5\t2\n", "!line 20001, column 0: '1,5'");
    repeat_expect("", "1,2,\n", 20000, "1,2,3\n", "!line 20001: 3 cells");
    repeat_expect("", "# a long preamble\n", 10000, "a;b\n1;2\n", "<a><b>1 2/");
    expected = text_repeat("", "7 ", 40000, "7/");
    repeat_expect("", "7,", 40000, "7\n", expected);
    free(expected);
}

Test(table, limits_and_failed_reads_are_reported)
{
    repeat_expect("1\n2\n3\n", "1111111111111111", TABLE_MAX_LINE_BYTES / 16, "1",
                  "!line 4: longer than the limit of 64 MiB");
    repeat_expect("1,1\n2,2\n3,3\n", "1,", TABLE_MAX_COLUMNS, "1", "!line 4: more cells than");
    char *found = table_render((struct trickle){"1\n2\n", 4, 4, true}, (struct options){0});
    cr_expect(strncmp(found, "!cannot read", 12) == 0, "%s", found);
    free(found);
}
