// Folders as inputs: every weight file is accounted for, and no tensor is lost to a namesake.
#include "tests/integration/cli_support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(cli_folders, .init = cli_open, .fini = sandbox_close, .timeout = 120);

// Makes its folders too.
static void weight_write(const char *path, const char *name, float value)
{
    setenv("FILE", path, 1);
    SHELL_OUTPUT("", "mkdir -p \"$(dirname \"$FILE\")\"");
    CHECKPOINT(path, {name, "F32", "1", &value, sizeof value});
}

static void index_write(const char *path, const char *name, const char *shard)
{
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    fprintf(file, "{\"weight_map\": {\"%s\": \"%s\"}}", name, shard);
    cr_assert_eq(fclose(file), 0);
}

Test(cli_folders, check_finds_a_nan_at_any_depth_and_under_any_name)
{
    weight_write("m/a.safetensors", "w", 1);
    index_write("m/model.safetensors.index.json", "w", "./a.safetensors");
    SHELL_OUTPUT("", "echo '{}' >m/config.json; echo 1,nan >m/log.csv; ln -s . m/loop; "
                     "mv x.npy m/training_args.bin; axfold check m");
    static const char *const paths[] = {"m/unet/b.safetensors",
                                        "m/adapter.safetensors",
                                        "m/a/b/c/B.SafeTensors",
                                        "m/.old/a.safetensors",
                                        "m/renamed",
                                        "m/model.bin"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        weight_write(paths[i], "w", NAN);
        shell_expect_part(1, "", ": w: 1 NaN", "axfold check m; status=$?; rm $FILE; exit $status");
    }
    npy_write("m/unet/mean.npy", "<f4", "1,", ELEMENTS(float, INFINITY));
    shell_expect(1, "", "m/unet/mean.npy: mean: 1 infinite; first at [0]\n", "axfold check m");
    SHELL_OUTPUT("", "axfold cp m/unet/mean.npy m/unet/z.npz && rm m/unet/mean.npy");
    shell_expect_part(1, "", "m/unet/z.npz: mean: 1 infinite", "axfold check m");
    EXPECT_OUTPUT("", "check", "m", "--exclude", "unet/*");
}

Test(cli_folders, a_stale_index_hides_nothing)
{
    weight_write("m/model.safetensors", "w", NAN);
    index_write("m/model.safetensors.index.json", "w", "model-00001-of-00001.safetensors");
    shell_expect_part(1, "left out as stale", "w: 1 NaN", "axfold check m");
    shell_expect(0, "left out as stale", "nan\n", "axfold reduce sum m");
    weight_write("m/model-00001-of-00001.safetensors", "w", 1);
    shell_expect_part(1, "", "model.safetensors: w: 1 NaN", "axfold check m");
    EXPECT_REFUSAL("more than one checkpoint", "reduce", "sum", "m");
    // Another file is no stand-in for the shards.
    SHELL_REFUSAL("No such file", "rm m/*-of-*; mv m/model.safetensors m/lora.safetensors; "
                                  "axfold check m --exclude lora.safetensors");
}

Test(cli_folders, a_weight_file_that_cannot_be_read_is_named)
{
    weight_write("m/model.safetensors", "w", 1);
    static const char *const lines[] = {
        "echo x >m/pytorch_model.bin", "printf GGUF >m/sub/no-extension",
        "echo x >m/sub/last.ckpt",     "axfold cp x.npy a.npz; mv a.npz m/sub/a.pt",
        "gzip <x.npy >m/sub/a.npy.gz", "ln -s gone m/sub/b.safetensors",
        "mkfifo m/sub/b.safetensors",  "head -c 20 m/model.safetensors >m/sub/b.incomplete",
        "echo x >m/sub/a.pth.tar",     "echo '{' >m/sub/b.safetensors.index.json"};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        setenv("LINE", lines[i], 1);
        SHELL_OUTPUT("", "rm -rf m/sub m/*.bin; mkdir m/sub; eval \"$LINE\"");
        EXPECT_REFUSAL(i == 0 ? "m/pytorch_model.bin: " : "m/sub/", "check", "m", "--match", "w");
        shell_expect_part(2, "m/", "w ", "axfold describe m");
    }
    SHELL_REFUSAL("--exclude 'a.bin'", "rm -r m/sub; echo x >m/a.bin; axfold check m");
    EXPECT_OUTPUT("", "check", "m", "--exclude", "a.bin");
    shell_expect(0, "left out, as no part of its checkpoint: a.bin", "1\n", "axfold reduce sum m");
    SHELL_REFUSAL("without weight files", "mkdir empty; axfold check empty");
}

Test(cli_folders, a_missing_shard_is_an_error_however_the_series_is_spelt)
{
    static const char *const cases[][2] = {
        {"m/model-00001-of-000163.safetensors", "00002-of-000163.safetensors: this shard is "
                                                "missing, and so are 161 more"},
        {"m/x-00001-of-00002.fp16.safetensors", "x-00002-of-00002.fp16.safetensors: this shard"},
        {"m/x.safetensors-00002-of-00002.safetensors", "-00001-of-00002.safetensors: this shard"},
        {"m/sub/part_3_of_3.safetensors", "part_1_of_3.safetensors: this shard"},
        {"m/x-00000-of-00002.safetensors", "x-00001-of-00002.safetensors: this shard"},
        {"m/x-1-of-999999999.safetensors", "999999997 more"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        SHELL_OUTPUT("", "rm -rf m");
        weight_write(cases[i][0], "a", 1);
        EXPECT_REFUSAL(cases[i][1], "check", "m");
        EXPECT_REFUSAL(cases[i][1], "cp", "m", "whole.safetensors");
    }
    weight_write("n/x-00000-of-00002.safetensors", "a", 1);
    weight_write("n/x-00001-of-00002.safetensors", "b", 1);
    EXPECT_OUTPUT("", "check", "n");
    index_write("n/x.safetensors.index.fp16.json", "a", "x-00001-of-00002.fp16.safetensors");
    EXPECT_REFUSAL("x-00001-of-00002.fp16.safetensors: a: No such file", "check", "n");
}

Test(cli_folders, namesakes_all_appear)
{
    weight_write("m/model.safetensors", "w", 1);
    weight_write("m/model.fp16.safetensors", "w", 2);
    SHELL_OUTPUT("m/model.fp16.safetensors w 2\nm/model.safetensors w 1\n",
                 "axfold describe m | awk '/^m/ { print $1, $2, $5 }'");
    EXPECT_OUTPUT("", "diff", "m", "m");
    EXPECT_REFUSAL("such as model.fp16.safetensors and model.safetensors", "reduce", "sum", "m");
    EXPECT_REFUSAL("more than one checkpoint", "cp", "m", "out.npz");
    EXPECT_OUTPUT("1\n", "reduce", "sum", "m", "--exclude", "*.fp16.safetensors");

    weight_write("s/x-1-of-2.safetensors", "w", 3);
    weight_write("s/x-2-of-2.safetensors", "w", 4);
    EXPECT_OUTPUT("7\n", "reduce", "sum", "s", "--concat");
    EXPECT_OUTPUT("4\n", "reduce", "sum", "s", "--match", "x-2-*:w");
    SHELL_OUTPUT("x-1-of-2.safetensors:w  3\nx-2-of-2.safetensors:w  4\n",
                 "axfold cp s both.npz && axfold reduce sum both.npz");
}

Test(cli_folders, reduce_takes_the_one_checkpoint)
{
    weight_write("m/unet/a.safetensors", "u", 1);
    EXPECT_OUTPUT("1\n", "reduce", "sum", "m");
    weight_write("m/vae/a.safetensors", "v", 2);
    EXPECT_REFUSAL("such as unet/a.safetensors and vae/a.safetensors", "reduce", "sum", "m");
    weight_write("m/top.safetensors", "t", 3);
    shell_expect(0, ": unet/a.safetensors, vae/a.safetensors\n", "3\n", "axfold reduce sum m");
    SHELL_OUTPUT("21\n", "mkdir n; cp x.npy n; axfold reduce sum n");
    SHELL_REFUSAL("such as x.npy and y.npy", "cp x.npy n/y.npy; axfold reduce sum n");
}

Test(cli_folders, diff_pairs_like_with_like)
{
    weight_write("a/unet/m.safetensors", "w", 1);
    weight_write("a/vae/m.safetensors", "w", 2);
    weight_write("b/unet/m-1-of-1.safetensors", "w", 1);
    weight_write("b/vae/other.safetensors", "w", 2);
    EXPECT_OUTPUT("", "diff", "a", "b");
    weight_write("a/unet/m.fp16.safetensors", "w", 5);
    shell_expect(0, "a variant that the other side lacks: unet/m.fp16.safetensors", "",
                 "axfold diff a b");
    weight_write("b/unet/m.fp16.safetensors", "w", 6);
    shell_expect_part(1, "", "unet/m.fp16.safetensors:w", "axfold diff a b");
    shell_expect(0, "b/m.h5: left out, since", "",
                 "rm ?/unet/*.fp16.*; echo x >b/m.h5; axfold diff a b");
    shell_expect(1, "", "vae/m.safetensors:w  only in a\n", "rm -r b/vae b/m.h5; axfold diff a b");
    EXPECT_OUTPUT("", "diff", "a/unet", "b");
    EXPECT_OUTPUT("", "diff", "a/unet/m.safetensors", "b");
    EXPECT_REFUSAL("more than one checkpoint", "diff", "b/unet/m-1-of-1.safetensors", "a");

    weight_write("c/step-1.safetensors", "w", 1);
    weight_write("c/step-2.safetensors", "w", 2);
    EXPECT_REFUSAL("such as step-1.safetensors and step-2.safetensors", "diff", "c", "b");
}

Test(cli_folders, a_cache_leads_to_its_snapshot)
{
    weight_write("hub/m/blobs/new", "w", 1);
    weight_write("hub/m/blobs/old", "w", NAN);
    SHELL_OUTPUT(
        "", "cd hub/m; mkdir -p refs snapshots/1 snapshots/2 .no_exist/2; printf 2 >refs/main; "
            "touch .no_exist/2/adapter.safetensors; "
            "ln -s ../../blobs/old snapshots/1/model.safetensors; "
            "ln -s ../../blobs/new snapshots/2/model.safetensors");
    const char *note = "left out, as other revisions than refs/main: 1";
    shell_expect(0, note, "", "axfold check hub/m");
    shell_expect(0, note, "", "axfold check hub");
    shell_expect(0, note, "1\n", "axfold reduce sum hub/m");
    shell_expect(0, note, "", "axfold diff hub/m hub/m/snapshots/2");
    shell_expect_part(1, "", "snapshots/1/model.safetensors",
                      "rm hub/m/refs/*; axfold check hub/m");
    EXPECT_REFUSAL("more than one checkpoint", "reduce", "sum", "hub/m");
}

Test(cli_folders, reads_more_archives_than_it_may_open)
{
    SHELL_OUTPUT("100\n",
                 "mkdir m; axfold cp x.npy a.npz; for i in $(seq 100); do cp a.npz m/$i.npz; "
                 "done; (ulimit -n 32; axfold check m --json) | wc -l");
}

Test(cli_folders, a_whole_model_is_not_joined_with_its_neighbours_or_replaced)
{
    weight_write("m/model.safetensors", "w", 1);
    SHELL_REFUSAL("a part of the input", "axfold reduce sum m -o m/model.safetensors");
    weight_write("m/optimizer.safetensors", "moment", 2);
    SHELL_REFUSAL("more than one checkpoint", "axfold reduce sum m --concat");
    SHELL_OUTPUT("1\n", "axfold reduce sum m --concat --exclude optimizer.safetensors");
}

Test(cli_folders, what_has_not_arrived_is_not_clean)
{
    weight_write("m/model.safetensors", "w", 1);
    SHELL_REFUSAL("m/unet", "ln -s ../gone m/unet; axfold check m");
    SHELL_REFUSAL("b.safetensors.part", "rm m/unet; echo >m/b.safetensors.part; axfold check m");
}

Test(cli_folders, a_copy_equals_a_source_whose_names_repeat)
{
    SHELL_OUTPUT("", "axfold cp x.npy x.npz && python3 -W ignore -c \"import zipfile; "
                     "zipfile.ZipFile('x.npz', 'a').write('x.npy')\" && "
                     "axfold cp x.npz copy.safetensors && axfold diff x.npz copy.safetensors");
}
