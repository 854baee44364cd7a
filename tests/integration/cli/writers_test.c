// -o, cp and get into each format: keys, bytes, bounded memory, and failures that lose nothing.
#include "client/formats/output.h"
#include "tests/integration/cli_support.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

TestSuite(cli_writers, .init = cli_open, .fini = sandbox_close, .timeout = 120);

#define KEYS(file) "axfold reduce count " file " --json | cut -d'\"' -f8 | sort | xargs"
#define EACH_FORMAT(line) "set -e; for f in out.npz out.safetensors; do " line "; done"

static void safetensors_write(const char *path, const char *header, const void *data, size_t size)
{
    uint64_t length = (strlen(header) + 7) / 8 * 8;
    FILE *file = fopen(path, "w");
    cr_assert(file);
    fwrite(&length, sizeof length, 1, file);
    fprintf(file, "%-*s", (int)length, header);
    fwrite(data, 1, size, file);
    cr_assert_eq(fclose(file), 0);
}

// a = u8 [1, 2, 3] and b = i16 [4, 5].
static void pair_write(void)
{
    safetensors_write("pair.safetensors",
                      "{\"a\":{\"dtype\":\"U8\",\"shape\":[3],\"data_offsets\":[0,3]},"
                      "\"b\":{\"dtype\":\"I16\",\"shape\":[2],\"data_offsets\":[3,7]}}",
                      "\1\2\3\4\0\5\0", 7);
}

Test(cli_writers, keys_follow_the_kind_of_input)
{
    pair_write();
    SHELL_OUTPUT("max sum\nmax sum\n",
                 EACH_FORMAT("axfold reduce sum,max x.npy -o $f; " KEYS("$f")));
    SHELL_OUTPUT("a/sum b/sum x/sum\na/sum b/sum x/sum\n",
                 EACH_FORMAT("axfold reduce sum x.npy pair.safetensors -o $f; " KEYS("$f")));
    SHELL_OUTPUT("21\n6\n9\n21\n6\n9\n",
                 EACH_FORMAT("for k in x a b; do axfold reduce max $f --match $k/sum; done"));
    SHELL_OUTPUT("b/min\nb/min\n",
                 EACH_FORMAT("axfold reduce min pair.safetensors --match b -o $f; " KEYS("$f")));
    SHELL_OUTPUT("x\nx\n", EACH_FORMAT("axfold cp x.npy $f; " KEYS("$f")));
    SHELL_OUTPUT("kept\nkept\n",
                 EACH_FORMAT("axfold put kept x.npy; axfold get kept -o $f; " KEYS("$f")));
}

Test(cli_writers, printing_json_too_gives_the_same_file)
{
    pair_write();
    SHELL_OUTPUT("3\n3\n",
                 EACH_FORMAT("set -- reduce any,mean x.npy pair.safetensors --axis 0; "
                             "axfold $* -o $f; axfold $* -o 2$f --json | wc -l; cmp $f 2$f"));
}

Test(cli_writers, safetensors_is_aligned_and_keeps_narrow_floats)
{
    safetensors_write("in.safetensors",
                      "{\"e\":{\"dtype\":\"F8_E4M3\",\"shape\":[1],\"data_offsets\":[0,1]},"
                      "\"q\\\"\\n\":{\"dtype\":\"BF16\",\"shape\":[],\"data_offsets\":[1,3]},"
                      "\"g\":{\"dtype\":\"F8_E5M2\",\"shape\":[2,1],\"data_offsets\":[3,5]}}",
                      "\x38\x80\x3f\x3c\x40", 5);
    safetensors_write(
        "expected",
        "{\"e\":{\"dtype\":\"F8_E4M3\",\"shape\":[1],\"data_offsets\":[2,3]},"
        "\"q\\u0022\\u000a\":{\"dtype\":\"BF16\",\"shape\":[],\"data_offsets\":[0,2]},"
        "\"g\":{\"dtype\":\"F8_E5M2\",\"shape\":[2,1],\"data_offsets\":[3,5]}}",
        "\x80\x3f\x38\x3c\x40", 5);
    EXPECT_OUTPUT("", "cp", "in.safetensors", "out.safetensors");
    files_expect_same("out.safetensors", "expected");
    EXPECT_REFUSAL("'e' is f8e4m3, which NumPy has no type for", "cp", "in.safetensors", "out.npz");
    EXPECT_REFUSAL("'g' is f8e5m2", "cp", "in.safetensors", "out.npy", "--match", "g");
    SHELL_OUTPUT("3\n", "axfold reduce max in.safetensors --axis '()' -o out.npz && "
                        "axfold reduce sum out.npz --match g/max");
}

Test(cli_writers, copies_a_checkpoint_through_every_format)
{
    pair_write();
    SHELL_OUTPUT("", "axfold cp pair.safetensors direct.safetensors && "
                     "cat pair.safetensors | axfold cp - out.npz && "
                     "axfold cp out.npz out.npz && axfold cp out.npz out.safetensors");
    files_expect_same("out.safetensors", "direct.safetensors");
    EXPECT_OUTPUT("", "cp", "out.npz", "b.npy", "--match", "b");
    npy_write("expected.npy", "<i2", "2,", (int16_t[]){4, 5}, 4);
    files_expect_same("b.npy", "expected.npy");
    SHELL_OUTPUT("a b\n", "axfold cp out.npz c.npz --json | cut -d'\"' -f8 | xargs");
}

// Each result spans several tiles, and a pipe shows that the input is read once.
Test(cli_writers, large_results_share_one_pass)
{
    npy_write_ramp("a.npy", 2500, 1000, false);
    SHELL_OUTPUT("", EACH_FORMAT("cat a.npy | axfold reduce min,any,sum - --axis '()' -o $f; "
                                 "for k in min sum; do axfold cp $f - --match $k | cmp - a.npy; "
                                 "done; test $(axfold reduce sum $f --match any) = 2499999"));
    SHELL_OUTPUT("", "axfold reduce max a.npy x.npy --axis '()' -o out.npz && "
                     "axfold cp out.npz - --match a/max | cmp - a.npy");
}

Test(cli_writers, a_refusal_leaves_the_old_file)
{
    pair_write();
    SHELL_OUTPUT("", "printf old | tee out.npy out.npz > out.safetensors; "
                     "cp x.npy __metadata__.npy; cp x.npy \"$(printf '\\377').npy\"");
    EXPECT_REFUSAL("key 'x/sum' is repeated", "reduce", "sum", "x.npy", "./x.npy", "-o", "out.npz");
    EXPECT_REFUSAL("gone.npy: ", "reduce", "sum", "x.npy", "gone.npy", "-o", "out.safetensors");
    EXPECT_REFUSAL("axis 1", "reduce", "sum", "x.npy", "pair.safetensors", "--match", "[xa]",
                   "--axis", "1", "-o", "out.npz");
    EXPECT_REFUSAL("exactly one result, not 2", "cp", "pair.safetensors", "out.npy");
    EXPECT_REFUSAL("exactly one result, not 2", "reduce", "sum", "pair.safetensors", "-o", "@a");
    EXPECT_REFUSAL("exactly one result, not 2", "put", "a", "pair.safetensors");
    EXPECT_REFUSAL("reserves the key", "cp", "__metadata__.npy", "out.safetensors");
    EXPECT_REFUSAL("not UTF-8", "cp", "\377.npy", "out.npz");
    SHELL_OUTPUT("oldoldold", "cat out.npy out.npz out.safetensors");
    cr_expect_eq(draft_count(), 0);
}

// A limit on the size of files stands in for a full disk, at every stage of the writing.
Test(cli_writers, a_full_disk_leaves_the_old_file)
{
    static const char *const paths[] = {"out.npy", "out.npz", "out.safetensors", "out.csv"};
    static const double values[24] = {0.125};
    axf_view view;
    cr_assert_eq(axf_view_init(&view, AXF_F64, 1, (int64_t[]){24}), AXF_OK);
    struct rlimit old;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &old), 0);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < 2 * sizeof paths / sizeof paths[0]; i++) {
        const char *path = paths[i / 2];
        file_write(path, "old", 3);
        for (rlim_t limit = 0;; limit += 16) {
            struct output output;
            struct failure failure;
            cr_assert(output_open(&output, path, &failure) &&
                      output_declare(&output, "a", &view, NULL, &failure));
            if (i % 2)
                output_seal(&output);
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, old.rlim_max});
            bool done = output_fill(&output, 0, values, sizeof values, &failure) &&
                        output_complete(&output, &failure) &&
                        atomic_file_publish(&output.file, &failure);
            setrlimit(RLIMIT_FSIZE, &old);
            output_close(&output);
            if (done)
                break;
            cr_assert_str_eq(failure.text, "cannot write: File too large");
            char *kept = file_read(NULL, path);
            cr_assert_str_eq(kept, "old");
            free(kept);
        }
        EXPECT_OUTPUT("0.125\n", "reduce", "sum", path);
    }
    cr_expect_eq(draft_count(), 0);
}

Test(cli_writers, standard_output_fails_with_its_cause_unless_the_reader_left)
{
    npy_write_sparse("a.npy", 1000, 1000);
    SHELL_REFUSAL("-: cannot write: No space left on device", "axfold cp a.npy - > /dev/full");
    SHELL_OUTPUT("NUMPY", "trap '' PIPE; axfold cp a.npy - | head -c 6 | tail -c 5");
}

Test(cli_writers, a_link_to_a_file_that_is_yet_to_be_made_stays)
{
    SHELL_OUTPUT("21\n", "mkdir in && ln -s real.csv in/next.csv && ln -s in/next.csv o.csv && "
                         "axfold reduce sum x.npy -o o.csv && test -L o.csv && cat in/real.csv");
    SHELL_REFUSAL("cannot create", "ln -s loop.csv loop.csv && axfold cp x.npy loop.csv");
}

// The reader takes a byte at a time, so the pipe is soon full.
Test(cli_writers, a_full_pipe_that_does_not_block_is_waited_for)
{
    static const char bytes[1 << 17];
    // NOLINTNEXTLINE(cert-env33-c): the command is a constant
    FILE *reader = popen("dd bs=1 status=none | wc -c >count", "w");
    cr_assert(reader && fcntl(fileno(reader), F_SETFL, O_NONBLOCK) == 0);
    struct failure failure;
    cr_expect(descriptor_write(fileno(reader), bytes, sizeof bytes, -1, &failure), "%s",
              failure.text);
    cr_assert_eq(pclose(reader), 0);
    SHELL_OUTPUT("131072\n", "cat count");
}

Test(cli_writers, sigkill_leaves_the_old_file_and_no_litter)
{
    int nameless = open(".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR);
    if (nameless < 0)
        cr_skip_test("this file system has no nameless files");
    close(nameless);
    npy_write_sparse("header", 1 << 20, 1 << 10);
    cr_assert(mkfifo("fifo", S_IRWXU) == 0 && mkdir("out", S_IRWXU) == 0);
    file_write("out/a.npz", "old", 3);
    int fifo = open("fifo", O_RDWR | O_CLOEXEC);
    pid_t program = program_start(ARGUMENTS("axfold", "cp", "fifo", "out/a.npz"), NULL, NULL);
    // Once the third tile is being read, the first has been written.
    SHELL_OUTPUT("", "head -c 34M header > fifo");
    cr_assert_eq(kill(program, SIGKILL), 0);
    cr_expect_eq(program_wait(program), 128 + SIGKILL);
    close(fifo);
    SHELL_OUTPUT("a.npz\nold", "ls -A out; cat out/a.npz");
}

// From here on, this process and its children meet a file system that lacks O_TMPFILE.
static void nameless_files_refuse(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_TMPFILE & ~O_DIRECTORY, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof steps[0], steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        cr_skip_test("system calls cannot be filtered here");
}

Test(cli_writers, a_named_draft_stands_in_for_a_nameless_one)
{
    nameless_files_refuse();
    SHELL_OUTPUT("21\n", "axfold cp x.npy out.npz && axfold reduce sum out.npz");
    EXPECT_REFUSAL("is repeated", "reduce", "sum", "x.npy", "x.npy", "-o", "out.npz");
    cr_expect_eq(draft_count(), 0);

    npy_write_sparse("endless.npy", INT64_C(1) << 31, 1 << 10);
    pid_t program = program_start(
        ARGUMENTS("axfold", "reduce", "sum", "endless.npy", "-o", "out.npz"), NULL, NULL);
    while (draft_count() == 0)
        usleep(1000);
    cr_assert_eq(kill(program, SIGTERM), 0);
    cr_expect_eq(program_wait(program), 128 + SIGTERM);
    cr_expect_eq(draft_count(), 0);
    EXPECT_OUTPUT("21\n", "reduce", "sum", "out.npz");
}

Test(cli_writers, npz_counts_past_16_bits)
{
    axf_view view;
    struct output output;
    struct failure failure;
    cr_assert_eq(axf_view_init(&view, AXF_I32, 0, NULL), AXF_OK);
    bool done = output_open(&output, "out.npz", &failure);
    for (int32_t i = 0; done && i < 66000; i++) {
        char key[16];
        snprintf(key, sizeof key, "t%d", i);
        done = output_declare(&output, key, &view, NULL, &failure) &&
               output_fill(&output, i, &i, sizeof i, &failure);
    }
    cr_assert(done && output_complete(&output, &failure) &&
                  atomic_file_publish(&output.file, &failure),
              "%s", failure.text);
    output_close(&output);
    EXPECT_OUTPUT("65999\n", "reduce", "sum", "out.npz", "--match", "t65999");
}

// The first member's elements are a hole in the file, which is as large as it would be with them.
Test(cli_writers, npz_places_members_past_4_gib)
{
    axf_view large, small;
    struct output output;
    struct failure failure;
    cr_assert_eq(axf_view_init(&large, AXF_U8, 1, (int64_t[]){(INT64_C(1) << 32) + 8}), AXF_OK);
    cr_assert_eq(axf_view_init(&small, AXF_U8, 1, (int64_t[]){3}), AXF_OK);
    cr_assert(output_open(&output, "out.npz", &failure) &&
              output_declare(&output, "a", &large, NULL, &failure) &&
              output_declare(&output, "b", &small, NULL, &failure));
    output_seal(&output);
    output.tensors[0].filled = large.shape[0] - 1;
    cr_assert(output_fill(&output, 0, "\7", 1, &failure) &&
                  output_fill(&output, 1, "\12\24\36", 3, &failure) &&
                  output_complete(&output, &failure) && atomic_file_publish(&output.file, &failure),
              "%s", failure.text);
    output_close(&output);
    EXPECT_OUTPUT("7\n", "reduce", "sum", "out.npz", "--match", "a", "--slice", "4294967300:");
    EXPECT_OUTPUT("60\n", "reduce", "sum", "out.npz", "--match", "b");
}
