// Reading .npz archives. The tests lay out the zip records themselves, so that they can break them.
#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

struct member {
    const char *name;
    const char *path; // of the file that it holds
    int method;       // 0 is stored, and any other is deflated and labelled so
    int flags;
    int64_t hole;      // zeros that follow that file's bytes, and take no room
    uint32_t crc_flip; // bits
    int64_t size_error;
    // Filled in.
    uint64_t offset, size, stored_size;
    uint32_t crc;
};

static void number_put(FILE *file, uint64_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        fputc((int)(value >> 8 * i & 0xff), file);
}

// What both of a member's headers hold. As in NumPy's archives, the sizes are in the zip64 field.
static void fields_put(FILE *file, const struct member *member, int extra_bytes)
{
    number_put(file, 45, 2);
    number_put(file, member->flags, 2);
    number_put(file, member->method, 2);
    number_put(file, 0, 4);
    number_put(file, member->crc, 4);
    number_put(file, UINT64_MAX, 8);
    number_put(file, strlen(member->name), 2);
    number_put(file, 4 + extra_bytes, 2);
}

static void name_put(FILE *file, const struct member *member, int extra_bytes)
{
    fputs(member->name, file);
    number_put(file, 1, 2);
    number_put(file, extra_bytes, 2);
    number_put(file, member->size, 8);
    number_put(file, member->stored_size, 8);
}

static void member_put(FILE *file, struct member *member)
{
    size_t size;
    unsigned char *bytes = (unsigned char *)file_read(&size, member->path);
    uLongf packed_size = compressBound(size);
    unsigned char *packed = malloc(packed_size);
    cr_assert(packed &&
              (!member->method || compress2(packed, &packed_size, bytes, size, 1) == Z_OK));
    member->offset = (uint64_t)ftell(file);
    member->crc = (uint32_t)crc32(0, bytes, (uInt)size) ^ member->crc_flip;
    member->size = size + member->hole + member->size_error;
    // Zip leaves out zlib's two bytes of header and four of checksum.
    member->stored_size = member->method ? packed_size - 6 : size + member->hole;
    fputs("PK\3\4", file);
    fields_put(file, member, 16);
    name_put(file, member, 16);
    fwrite(member->method ? packed + 2 : bytes, 1, member->stored_size - member->hole, file);
    if (member->hole)
        fseek(file, member->hole, SEEK_CUR);
    free(bytes);
    free(packed);
}

static void zip_write(const char *path, struct member *members, size_t count, uint64_t stated_count)
{
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    for (size_t i = 0; i < count; i++)
        member_put(file, &members[i]);
    long directory = ftell(file);
    for (size_t i = 0; i < count; i++) {
        fputs("PK\1\2", file);
        number_put(file, 45, 2);
        fields_put(file, &members[i], 24);
        number_put(file, 0, 6);
        number_put(file, 0, 4);
        number_put(file, UINT32_MAX, 4);
        name_put(file, &members[i], 24);
        number_put(file, members[i].offset, 8);
    }
    long end = ftell(file);
    fputs("PK\6\6", file);
    number_put(file, 44, 8);
    number_put(file, 45 << 16 | 45, 4);
    const uint64_t fields[] = {0, stated_count, stated_count, end - directory, directory};
    for (int i = 0; i < 5; i++)
        number_put(file, fields[i], 8);
    fputs("PK\6\7", file);
    number_put(file, 0, 4);
    number_put(file, end, 8);
    number_put(file, 1, 4);
    fputs("PK\5\6", file);
    number_put(file, 0, 4);
    number_put(file, UINT32_MAX, 4);
    number_put(file, UINT64_MAX, 8);
    number_put(file, 0, 2);
    cr_assert_eq(fclose(file), 0);
}

#define ZIP_WRITE(path, ...)                               \
    do {                                                   \
        struct member members[] = {__VA_ARGS__};           \
        size_t count = sizeof members / sizeof members[0]; \
        zip_write(path, members, count, count);            \
    } while (0)

TestSuite(cli_npz, .init = cli_open, .fini = sandbox_close, .timeout = 120);

Test(cli_npz, reads_stored_and_deflated_zip64_members)
{
    const int32_t six[] = {1, 2, 3, 4, 5, 6};
    npy_write_raw("f.npy", 2, "{'descr': '<i4', 'fortran_order': True, 'shape': (2, 3)}", six,
                  sizeof six);
    npy_write("e.npy", "<f4", "0,", "", 0);
    for (int method = 0; method <= Z_DEFLATED; method += Z_DEFLATED) {
        ZIP_WRITE("a.npz", {.name = "dir/", .path = "e.npy"},
                  {.name = "x.npy", .path = "x.npy", .method = method},
                  {.name = "e.npy", .path = "e.npy", .method = method},
                  {.name = "dir/f[0]", .path = "f.npy", .method = method});
        EXPECT_OUTPUT("21\n", "reduce", "sum", "a.npz", "--match", "dir/f[0]");
        EXPECT_OUTPUT("9\n12\n", "reduce", "sum", "a.npz", "--match", "*/*", "--axis", "1");
        EXPECT_OUTPUT("15\n6\n", "reduce", "sum", "a.npz", "--match", "x", "--slice", "::-1",
                      "--axis", "1");
        SHELL_OUTPUT("x 21\ne 0\ndir/f[0] 21\n", "cat a.npz | axfold reduce sum - | tr -s ' '");
        SHELL_OUTPUT("21\n", "(echo title; cat a.npz) > later; { read -r line; axfold reduce sum - "
                             "--match x; } < later");
    }
    EXPECT_REFUSAL("no tensor matches 'y*'", "reduce", "sum", "a.npz", "--match", "y*");
}

Test(cli_npz, an_archive_of_no_members_is_not_called_damaged)
{
    const char end[22] = "PK\5\6";
    file_write("a.npz", end, sizeof end);
    EXPECT_REFUSAL("a.npz: it holds no tensors", "describe", "a.npz");
}

Test(cli_npz, reads_past_four_gibibytes)
{
    npy_write("big.npy", "|u1", "4294967304,", "\1\2", 2);
    npy_write("b.npy", "<i4", "3,", (int32_t[]){10, 20, 30}, 12);
    ZIP_WRITE("a.npz", {.name = "a.npy", .path = "big.npy", .hole = 4294967302},
              {.name = "b.npy", .path = "b.npy"},
              {.name = "c.npy", .path = "b.npy", .method = Z_DEFLATED});
    SHELL_OUTPUT("b 60\nc 60\n", "axfold reduce sum a.npz --match '[bc]' | tr -s ' '");
    EXPECT_OUTPUT("3\n", "reduce", "sum", "a.npz", "--match", "a", "--slice", ":9");
    EXPECT_OUTPUT("8\n", "reduce", "count", "a.npz", "--match", "a", "--slice", "4294967296:");
}

Test(cli_npz, streams_a_large_deflated_member)
{
    npy_write_ramp("a.npy", 3, 400000, false);
    ZIP_WRITE("a.npz", {.name = "a.npy", .path = "a.npy", .method = Z_DEFLATED});
    SHELL_OUTPUT("719999400000\n", "TMPDIR=gone axfold reduce sum a.npz");
    SHELL_OUTPUT("", "axfold cp a.npz - | cmp - a.npy");
}

Test(cli_npz, carries_on_past_a_member_that_cannot_be_read)
{
    npy_write("c.npy", "<c8", "1,", "12345678", 8);
    npy_write("short.npy", "<f4", "3,", "12345678", 8);
    file_write("notes", "not an array", 12);
    const struct {
        struct member member;
        const char *cause;
    } cases[] = {
        {{.path = "c.npy"}, "complex"},
        {{.path = "short.npy"}, "needs 12 bytes"},
        {{.path = "short.npy", .method = Z_DEFLATED}, "needs 12 bytes"},
        {{.path = "notes", .method = Z_DEFLATED}, "not a .npy file"},
        {{.path = "x.npy", .flags = 1}, "encrypted"},
        {{.path = "x.npy", .method = 14}, "method 14"},
        {{.path = "x.npy", .size_error = 1}, "size is impossible"},
        {{.path = "x.npy", .method = Z_DEFLATED, .size_error = 1}, "size that the archive states"},
        {{.path = "x.npy", .crc_flip = 1}, "CRC is wrong"},
        {{.path = "x.npy", .method = Z_DEFLATED, .crc_flip = 1}, "CRC is wrong"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct member bad = cases[i].member;
        bad.name = "bad.npy";
        ZIP_WRITE("a.npz", bad, {.name = "x.npy", .path = "x.npy"});
        struct finished run = program_run(ARGUMENTS("axfold", "reduce", "sum", "a.npz"));
        cr_expect(run.status == 2 && strstr(run.output, "21") && !strstr(run.output, "bad") &&
                      strstr(run.errors, "bad") && strstr(run.errors, cases[i].cause),
                  "%s: %s%s", cases[i].cause, run.output, run.errors);
        EXPECT_OUTPUT("21\n", "reduce", "sum", "a.npz", "--match", "x");
    }
    // The damage lies beyond the part that is wanted.
    EXPECT_REFUSAL("CRC is wrong", "reduce", "sum", "a.npz", "--match", "bad", "--slice", "0");
}

Test(cli_npz, a_stored_member_with_a_flipped_bit_is_never_vouched_for)
{
    npy_write_ramp("a.npy", 3, 1000000, false);
    ZIP_WRITE("a.npz", {.name = "a.npy", .path = "a.npy"});
    SHELL_OUTPUT("", "axfold check a.npz && printf '\\1' | "
                     "dd of=a.npz bs=1 seek=20000000 conv=notrunc status=none");
    EXPECT_REFUSAL("CRC is wrong", "check", "a.npz");
    EXPECT_REFUSAL("CRC is wrong", "diff", "a.npz", "a.npz");
    EXPECT_REFUSAL("CRC is wrong", "reduce", "sum", "a.npz", "--concat", "--slice", "1:");
    SHELL_REFUSAL("CRC is wrong", "axfold cp a.npz b.npz || { test ! -e b.npz && exit 2; }");
}

Test(cli_npz, members_without_numbers_are_passed_over_with_a_word)
{
    npy_write("s.npy", "|S3", "", "csr", 3);
    npy_write("d.npy", "<M8[s]", "1,", "12345678", 8);
    file_write("notes", "not an array", 12);
    ZIP_WRITE("a.npz", {.name = "format.npy", .path = "s.npy"}, {.name = "x.npy", .path = "x.npy"},
              {.name = "when.npy", .path = "d.npy", .method = Z_DEFLATED},
              {.name = "README.txt", .path = "notes"});
    shell_expect(0, "a.npz: left out, for holding no numbers: format, when, README.txt\n", "",
                 "axfold check a.npz");
    shell_expect(0, "left out", "", "axfold diff a.npz a.npz");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "a.npz", "--match", "x");
    EXPECT_REFUSAL("string arrays", "reduce", "sum", "a.npz", "--match", "format");
}

Test(cli_npz, a_repeated_member_is_kept)
{
    npy_write("y.npy", "<i4", "", ELEMENTS(int32_t, 5));
    ZIP_WRITE("a.npz", {.name = "w.npy", .path = "x.npy"}, {.name = "w.npy", .path = "y.npy"},
              {.name = "w#2.npy", .path = "x.npy"});
    SHELL_OUTPUT("w    21\nw#3   5\nw#2  21\n", "axfold cp a.npz b.npz && axfold reduce sum b.npz");
    EXPECT_OUTPUT("5\n", "reduce", "sum", "a.npz", "--match", "w#3");
    EXPECT_OUTPUT("", "diff", "a.npz", "a.npz");
}

Test(cli_npz, refuses_a_damaged_archive_and_other_programs_archives)
{
    struct member two[] = {{.name = "a.npy", .path = "x.npy"}, {.name = "b.npy", .path = "x.npy"}};
    zip_write("a.npz", two, 2, 1);
    EXPECT_REFUSAL("directory is damaged", "reduce", "sum", "a.npz");
    zip_write("a.npz", two, 2, 1000001);
    EXPECT_REFUSAL("limit of 1000000", "reduce", "sum", "a.npz");
    SHELL_REFUSAL("truncated", "head -c 300 a.npz | axfold reduce sum -");
    ZIP_WRITE("model.bin", {.name = "archive/data.pkl", .path = "x.npy"});
    EXPECT_REFUSAL("its pickle is damaged", "reduce", "sum", "model.bin");
    ZIP_WRITE("sheet", {.name = "[Content_Types].xml", .path = "x.npy"});
    EXPECT_REFUSAL("export it as CSV", "reduce", "sum", "sheet");
}
