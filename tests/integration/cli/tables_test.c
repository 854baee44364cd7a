// Text tables through the axfold command, and the .csv files that it writes.
#include "tests/integration/cli_support.h"

TestSuite(cli_tables, .init = cli_open, .fini = sandbox_close, .timeout = 120);

Test(cli_tables, files_and_pipes_are_reduced)
{
    SHELL_OUTPUT("5050\n", "seq 100 | axfold reduce sum -");
    SHELL_OUTPUT("125000250000\n", "seq 500000 | axfold reduce sum - --dtype i32");
    SHELL_OUTPUT("4.5,6\n", "printf '\\357\\273\\2771.5,2\\r\\n3,4\\r\\n' >t.csv && "
                            "axfold reduce sum t.csv --axis 0 -o o.csv && paste -sd, o.csv");
    SHELL_OUTPUT("6\n", "printf 'n;a;b\\nx;1;2,5\\ny;3;3,5\\n' | axfold reduce sum - --columns b");
    SHELL_OUTPUT("1236\n", "echo '1.234;2' | axfold reduce sum - --decimal comma");
    SHELL_OUTPUT("2\n", "axfold reduce count /proc/uptime"); // whose size is given as 0
}

Test(cli_tables, a_late_fault_gives_its_line_and_no_result)
{
    SHELL_REFUSAL("line 500001, column 0: 'oops' is not a number",
                  "(seq 500000; echo oops) | axfold reduce sum -");
}

Test(cli_tables, results_are_written_side_by_side)
{
    SHELL_OUTPUT("21\n", "axfold reduce sum x.npy -o o.csv && cat o.csv");
    SHELL_OUTPUT("1,2,3\n4,5,6\n", "axfold cp x.npy o.csv && cat o.csv");
    SHELL_OUTPUT("# mean,any\n2.5,1\n3.5,1\n4.5,1\n",
                 "axfold reduce mean,any x.npy --axis 0 -o o.csv && cat o.csv");
    SHELL_OUTPUT("# min/a,min/b,max/a,max/b\n1,2,3,4\n",
                 "printf 'a,b\\n1,2\\n3,4\\n' | axfold reduce min,max - --axis 0 -o o.csv && "
                 "cat o.csv");
    SHELL_OUTPUT("4\n", "axfold reduce sum o.csv --columns max/b");
    SHELL_REFUSAL("'x/sum' and 'o/sum' have 2 and 1 rows",
                  "axfold reduce sum x.npy o.csv --axis 1 -o p.csv");
    SHELL_REFUSAL("at most 2 axes", "axfold reduce sum x.npy --reshape 1,2,3 --axis '()' -o o.csv");
}

Test(cli_tables, a_copy_of_one_column_keeps_its_name)
{
    SHELL_OUTPUT("# h\n1\n2\n", "printf 'h\\n1\\n2\\n' | axfold cp - o.csv && cat o.csv");
    SHELL_OUTPUT("3\n", "axfold reduce sum o.csv --columns h");
    SHELL_OUTPUT("", "printf 'a,b\\n1,2\\n3,4\\n' > t.csv");
    SHELL_OUTPUT("# b\n2\n4\n", "axfold cp t.csv o.csv --columns b && cat o.csv");
    SHELL_OUTPUT("# b\n4\n2\n", "axfold cp t.csv o.csv --slice ::-1,1 && cat o.csv");
    SHELL_OUTPUT("1\n2\n3\n4\n", "axfold cp t.csv o.csv --reshape -1 && cat o.csv");
    SHELL_OUTPUT("2\n4\n",
                 "axfold cp t.csv o.npy --columns b && axfold reduce max o.npy --axis '()'");
    SHELL_REFUSAL("rank 1", "axfold reduce sum o.npy --axis 1");
}

Test(cli_tables, names_stay_text_in_a_written_file)
{
    static const char text[] = "=A1,@b,\"c,=d\",e;+f,\033[1m\302\233,\260\303\251\n1,2,3,4,5,6\n";
    file_write("t.csv", text, sizeof text - 1);
    SHELL_OUTPUT("# '=A1,'@b,c\\x2c=d,e\\x3b+f,\\x1b[1m\\xc2\\x9b,\\xb0\303\251\n1,2,3,4,5,6\n",
                 "axfold reduce sum t.csv --axis 0 -o o.csv && cat o.csv");
}

Test(cli_tables, joined_tables_must_agree_in_their_names)
{
    SHELL_OUTPUT("", "printf '1,2\\n' >bare.csv; printf 'a,b\\n3,4\\n' >ab.csv; "
                     "printf 'b,a\\n6,5\\n' >ba.csv");
    npy_write("mask.npy", "|b1", "2,", "\1\0", 2);
    SHELL_REFUSAL("ba.csv: it has the column 'b' where the first table has 'a'",
                  "axfold reduce sum bare.csv ab.csv ba.csv --concat --axis 0");
    SHELL_REFUSAL("the column 'b'", "axfold reduce sum ab.csv ba.csv --concat --where mask.npy");
    SHELL_OUTPUT("a  4\nb  6\n", "axfold reduce sum bare.csv ab.csv --concat --axis 0");
    SHELL_OUTPUT("18\n", "axfold reduce sum ab.csv ba.csv --concat");
    SHELL_REFUSAL("its shape [?] does not join [1,2]",
                  "seq 3 | axfold reduce sum ab.csv - --concat --axis 0");
    // Rows that are joined end to end have no columns.
    SHELL_OUTPUT("3\n4\n3\n4\n", "axfold reduce sum ab.csv ab.csv --concat --slice 0 --axis '()'");
}

Test(cli_tables, check_finds_a_row_of_empty_cells)
{
    SHELL_OUTPUT("-: 2 NaN; first at [1,0] (a)\n1\n",
                 "printf 'a,b\\n1,2\\n,\\n3,4\\n' | axfold check -; echo $?");
}

Test(cli_tables, check_does_not_vouch_for_what_may_be_padding)
{
    SHELL_REFUSAL("line 2: separators alone", "printf 'a,b\\n,\\n1,2\\n,\\n' | axfold check -");
    SHELL_REFUSAL("line 3: separators alone",
                  "printf 'a,b\\n1,2\\n,\\n,\\n' >t.csv; axfold check t.csv");
    SHELL_REFUSAL("line 3: separators alone", "axfold check t.csv --slice :1");
    SHELL_OUTPUT("1.5\n", "axfold reduce mean t.csv");
    SHELL_OUTPUT("", "printf 'Title,\\n,\\na,b\\n1,2\\n\\n' | axfold check -");
}

Test(cli_tables, describe_gives_each_numeric_column_a_row)
{
    SHELL_OUTPUT("", "printf 'date,temp,site,humidity\\n2024-01-01,10,A,80\\n"
                     "2024-01-02,20,B,NA\\n' >w.csv");
    SHELL_OUTPUT("temp 15\nhumidity 80\n",
                 "axfold describe w.csv --json 2>notes | "
                 "sed -E 's/.*column.:.([a-z]*).,[^[]*..,.values.:.([0-9]*).*/\\1 \\2/'");
    SHELL_OUTPUT("1\n", "grep -c 'date.*site' notes");
    SHELL_OUTPUT("temp      20\nhumidity  80\n",
                 "axfold reduce max w.csv --axis 0 --nan omit 2>/dev/null");
    SHELL_REFUSAL("--columns", "axfold reduce max w.csv");
}

Test(cli_tables, each_hint_leads_to_the_right_result)
{
    SHELL_OUTPUT("", "printf 'Sample,400,450\\nA,1,2\\nB,3,4\\n' >s.csv;"
                     "printf 'name,y\\na,10\\nb,30\\nMean,20\\nSD,14.1\\n' >m.csv;"
                     "printf 'a,b\\nOVER,OVER\\nOVER,OVER\\n1,2\\n' >o.csv");
    SHELL_REFUSAL("--header yes", "axfold reduce mean s.csv --columns 1: --axis 0");
    SHELL_OUTPUT("400  2\n450  3\n", "axfold reduce mean s.csv --columns 1: --axis 0 --header yes");
    SHELL_REFUSAL("--skip-footer 2", "axfold reduce sum m.csv --columns y");
    SHELL_OUTPUT("40\n", "axfold reduce sum m.csv --columns y --skip-footer 2");
    SHELL_OUTPUT("74.1\n", "axfold reduce sum m.csv --columns y --skip-footer 0");
    SHELL_REFUSAL("--missing", "axfold check o.csv");
    SHELL_OUTPUT("1.5\n", "axfold reduce mean o.csv --missing OVER");
    SHELL_OUTPUT("1\n", "axfold check o.csv --missing OVER >/dev/null; echo $?");
    SHELL_OUTPUT("3\n", "printf '7 7 7\\n1 2\\n' | axfold reduce sum - --skip-rows 1");
}

Test(cli_tables, what_may_hide_a_nan_is_not_called_clean_or_equal)
{
    SHELL_REFUSAL("last column is empty", "printf '1,\\n2,\\n3,\\n' | axfold check -");
    SHELL_REFUSAL("line 3", "printf 'a,b\\n1,2\\n' >t.csv; printf 'a,b\\n1,2\\n,\\n' | "
                            "axfold diff t.csv -");
}

Test(cli_tables, diff_tells_integers_apart_that_round_alike)
{
    SHELL_OUTPUT("", "echo 9007199254740993 >a.txt; echo 9007199254740992 >b.txt");
    SHELL_REFUSAL("--dtype i64", "axfold diff a.txt b.txt");
    SHELL_OUTPUT("1\n", "axfold diff a.txt b.txt --dtype i64 >/dev/null; echo $?");
}

Test(cli_tables, diff_does_not_compare_columns_of_other_names)
{
    SHELL_OUTPUT("", "printf 'a,b\\n1,2\\n' >ab.csv; printf 'b,a\\n1,2\\n' >ba.csv");
    SHELL_REFUSAL("--columns", "axfold diff ab.csv ba.csv");
    SHELL_OUTPUT("1\n", "axfold diff ab.csv ba.csv --columns a,b >/dev/null; echo $?");
}

Test(cli_tables, a_table_is_not_copied_over_itself_without_its_title)
{
    SHELL_OUTPUT(
        "", "printf 'Run 5, by Bob, in the cold room\\n\\na,b\\n1,2\\n' >t.csv; cp t.csv kept");
    SHELL_REFUSAL("t.csv", "axfold cp t.csv t.csv");
    SHELL_OUTPUT("", "cmp t.csv kept");
}

Test(cli_tables, a_fill_value_is_missing_in_binary_inputs_too)
{
    npy_write("little.npy", "<i2", "3,", "\1\0\31\374\3\0", 6);
    npy_write("big.npy", ">i2", "3,", "\0\1\374\31\0\3", 6);
    SHELL_OUTPUT("2\n", "axfold reduce mean little.npy --missing -999");
    SHELL_OUTPUT("2\n", "axfold reduce mean big.npy --missing -999");
    SHELL_OUTPUT("2\n", "axfold reduce mean - --missing -999 <little.npy");
    SHELL_OUTPUT("2\n", "cat big.npy | axfold reduce mean - --missing -999");
    SHELL_OUTPUT("2\n", "axfold put m little.npy >/dev/null && "
                        "axfold reduce mean @m --missing -999");
    SHELL_OUTPUT("nan\n", "axfold reduce mean little.npy --missing -999 --nan propagate");
}
