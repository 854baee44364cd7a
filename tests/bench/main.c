// axfold-bench: times a table of reductions through the daemon, beside the floor of the same run.
#include "tests/bench/measure.h"
#include "tests/bench/periodic.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: axfold-bench --cases FILE [--device D] [--match GLOB] [--socket PATH]\n"
    "                    [--spread N [--cancel]]\n"
    "       axfold-bench --random N [--seed S] [--min-bytes B]\n"
    "\n"
    "  --cases FILE    time each row of a table ('-' is standard input), and print its name, its\n"
    "                  microseconds and its floor's microseconds\n"
    "  --device D      cpu, cuda[:N] or opencl[:N]; by default the first GPU, or else the CPU\n"
    "  --match GLOB    only the cases whose names match\n"
    "  --socket PATH   the daemon; by default it is found or started as for axfold\n"
    "  --spread N      floats have exponents spread evenly over N, or over all that there are\n"
    "  --cancel        and nearly all cancel, within every 4194301 elements\n"
    "  --random N      print a table of N drawn cases\n"
    "  --seed S        of the drawing (1)\n"
    "  --min-bytes B   inputs take B to 4 B bytes (268435456)\n"
    "\n"
    "Exit status: 0 done, 1 a result was wrong, 2 could not do all of it.\n";

#define MAX_OPTION (INT64_C(1) << 48)

struct settings {
    const char *cases, *device, *match, *socket;
    int64_t random, seed, min_bytes, spread;
    bool cancel;
};

static struct settings settings_parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"cases", required_argument, NULL, 'c'},
        {"device", required_argument, NULL, 'd'},
        {"match", required_argument, NULL, 'm'},
        {"socket", required_argument, NULL, 'S'},
        {"spread", required_argument, NULL, 'e'},
        {"cancel", no_argument, NULL, 'C'},
        {"random", required_argument, NULL, 'r'},
        {"seed", required_argument, NULL, 's'},
        {"min-bytes", required_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct settings settings = {.device = "auto", .match = "*", .seed = 1, .min_bytes = 256 << 20};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (letter) {
        case 'c':
            settings.cases = optarg;
            break;
        case 'd':
            settings.device = optarg;
            break;
        case 'm':
            settings.match = optarg;
            break;
        case 'S':
            settings.socket = optarg;
            break;
        case 'e':
            settings.spread = integer_parse("--spread", optarg, 1, INT32_MAX);
            break;
        case 'C':
            settings.cancel = true;
            break;
        case 'r':
            settings.random = integer_parse("--random", optarg, 1, MAX_OPTION);
            break;
        case 's':
            settings.seed = integer_parse("--seed", optarg, 0, MAX_OPTION);
            break;
        case 'b':
            settings.min_bytes = integer_parse("--min-bytes", optarg, 1, MAX_OPTION);
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default:
            exit(2);
        }
    }
    if (optind < argc || !settings.cases == !settings.random)
        errx(2, "give either --cases FILE or --random N; see --help");
    return settings;
}

static const axf_device_info *device_choose(const axf_info *info, const char *name)
{
    const bool automatic = strcmp(name, "auto") == 0;
    for (size_t i = 0; i < info->device_count; i++) {
        const char *candidate = info->devices[i]->name;
        const size_t kind = strcspn(candidate, ":");
        const bool of_kind = strlen(name) == kind && strncmp(candidate, name, kind) == 0;
        if (automatic ? i > 0 : of_kind || strcmp(candidate, name) == 0)
            return info->devices[i];
    }
    if (!automatic || info->device_count == 0)
        errx(2, "the daemon has no device '%s'", name);
    return info->devices[0];
}

static double floor_rate(const char *device)
{
    if (strcmp(device, "cpu") == 0)
        return floor_rate_cpu();
    const int ordinal = (int)strtol(device + strcspn(device, ":") + 1, NULL, 10);
    return strncmp(device, "cuda", 4) == 0 ? floor_rate_cuda(ordinal) : floor_rate_opencl(ordinal);
}

// Returns whether every result was right.
static bool cases_run(struct bench *bench, const struct bench_case *cases, size_t count,
                      double rate)
{
    double logarithms = 0, worst = 0;
    const char *worst_name = "";
    size_t wrong = 0;
    for (const struct bench_case *row = cases; row < cases + count; row++) {
        double bytes = (double)row->trial.bytes, seconds;
        OPS_EACH (op, row->trial.options.ops)
            bytes += (double)trial_result_bytes(&row->trial, op);
        wrong += !bench_measure(&seconds, bench, row);
        printf("%s\t%.1f\t%.1f\n", row->name, 1e6 * seconds, 1e6 * bytes / rate);
        fflush(stdout);

        double ratio = seconds * rate / bytes;
        logarithms += log(ratio);
        if (ratio > worst) {
            worst = ratio;
            worst_name = row->name;
        }
    }
    fprintf(stderr, "%zu cases, %zu wrong; over the floor: geometric mean %.3f, worst %.3f (%s)\n",
            count, wrong, exp(logarithms / (double)count), worst, worst_name);
    return wrong == 0;
}

int main(int argc, char **argv)
{
    struct settings settings = settings_parse(argc, argv);
    if (!settings.cases) {
        table_print_random(settings.random, (uint64_t)settings.seed, settings.min_bytes);
        return fflush(stdout) == 0 ? 0 : 2;
    }

    size_t total, count = 0;
    int64_t largest = 0;
    struct bench_case *cases = table_read(&total, settings.cases);
    for (size_t i = 0; i < total; i++) {
        if (fnmatch(settings.match, cases[i].name, FNM_EXTMATCH) != 0)
            continue;
        largest = cases[i].trial.bytes > largest ? cases[i].trial.bytes : largest;
        cases[count++] = cases[i];
    }
    if (count == 0)
        errx(2, "%s: no case matches '%s'", settings.cases, settings.match);

    struct bench bench = {0};
    axf_info *info;
    axf_connect_options options = {
        .size = sizeof options, .socket = settings.socket, .flags = AXF_CONNECT_START};
    axf_status status = axf_connect(&bench.client, &options);
    must(bench.client, status);
    must(bench.client, axf_info_get(&info, bench.client, NULL));
    const axf_device_info *device = device_choose(info, settings.device);
    bench.device = device->name;
    double rate = floor_rate(device->name);
    fprintf(stderr, "%s (%s) reads %.1f GB/s\n", device->name, device->description, rate / 1e9);

    periodic_spread((int)settings.spread, settings.cancel);
    bench_reserve(&bench, largest);
    bool right = cases_run(&bench, cases, count, rate);
    axf_tensor_release(bench.input);
    axf_info_release(info);
    axf_disconnect(bench.client);
    free(cases);
    return ferror(stdout) ? 2 : !right;
}
