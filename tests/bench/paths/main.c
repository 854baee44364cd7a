// axfold-bench-paths: times the ways to and from the kernels, each beside its baseline.
#include "tests/bench/paths/paths.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct part {
    const char *name;
    void (*measure)(struct run *run);
    bool needs_gpu;
    const char *summary;
} parts[] = {
    {"cpu-latency", part_cpu_latency, false, "a small inline sum, against a socket's round trip"},
    {"clients", part_clients, false, "8 clients' small sums, against a bare server"},
    {"gpu-latency", part_gpu_latency, true, "a small resident sum, against PyTorch in process"},
    {"link", part_link, true, "upload and download of 1 GiB, against pinned cudaMemcpy"},
    {"opencl-link", part_opencl_link, true, "the same through OpenCL, which must have that GPU"},
    {"file", part_file, true, "the sum of a cached 4 GiB file, against pinned cudaMemcpy"},
    {"auto", part_auto, false, "auto from 4 KiB to 4 GiB, against the better device"},
    {"memory", part_memory, false, "the daemon's memory for a 40 GiB file, against 4 GiB"},
};

enum {
    PART_COUNT = sizeof parts / sizeof *parts
};

static void usage_print(void)
{
    puts("usage: axfold-bench-paths [--shrink N] [PART...]\n\n"
         "Starts its own daemon and runs the parts named, or all that this machine can.\n");
    for (int i = 0; i < PART_COUNT; i++)
        printf("  %-13s %s\n", parts[i].name, parts[i].summary);
    puts("\n  --shrink N    divide the sizes of 1 GiB and more by N, a power of two up to 1024\n\n"
         "Exit status: 0 done, 1 a result was wrong, 2 could not do all of it.");
}

// Returns the value of --shrink.
static int64_t options_parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"shrink", required_argument, NULL, 's'}, {"help", no_argument, NULL, 'h'}, {0}};
    int64_t shrink = 1;
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (letter == 'h')
            usage_print();
        if (letter != 's')
            exit(letter == 'h' ? 0 : 2);
        shrink = shrink_parse(optarg, 1024);
    }
    return shrink;
}

static int part_find(const char *name)
{
    for (int i = 0; i < PART_COUNT; i++)
        if (strcmp(parts[i].name, name) == 0)
            return i;
    errx(2, "there is no part '%s'; see --help", name);
}

int main(int argc, char **argv)
{
    struct run run = {.shrink = options_parse(argc, argv)};
    bool named[PART_COUNT] = {0}, left_out = false;
    for (int i = optind; i < argc; i++)
        named[part_find(argv[i])] = true;

    daemon_open(&run.daemon, "auto");
    axf_info *info;
    must(run.daemon.client, axf_info_get(&info, run.daemon.client, NULL));
    for (size_t i = 0; i < info->device_count; i++)
        fprintf(stderr, "%s: %s\n", info->devices[i]->name, info->devices[i]->description);
    axf_info_release(info);

    rows_start();
    for (int i = 0; i < PART_COUNT; i++) {
        if (optind < argc && !named[i])
            continue;
        if (parts[i].needs_gpu && !run.daemon.has_gpu) {
            warnx("%s needs a GPU", parts[i].name);
            left_out |= named[i];
            continue;
        }
        double start = seconds_now();
        parts[i].measure(&run);
        fprintf(stderr, "%s took %.1f s\n", parts[i].name, seconds_now() - start);
    }
    daemon_close(&run.daemon);
    return ferror(stdout) || left_out ? 2 : wrong_seen();
}
