// axfold-soak: puts a daemon of its own under many clients, and checks every result.
#include "tests/bench/soak/soak.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: axfold-soak [OPTION...] [crowd] [fairness]\n\n"
    "Starts its own daemon for each mode that is named, or for both.\n\n"
    "  crowd           mixed requests from many clients, with kills and hung reads\n"
    "  fairness        small requests' latency beside 4 GiB jobs, and beside hung reads\n\n"
    "  --clients N     in the crowd (64)\n"
    "  --requests N    from all of them together (1000000)\n"
    "  --seed N        of the crowd's data and choices (1)\n"
    "  --shrink N      divide the 4 GiB, and the time for each row, by N\n"
    "  --daemon NAME   another build of axfoldd, beside this program or on $PATH\n"
    "  --device NAME   the daemon's --device (auto)\n"
    "  --any-memory    do not judge host memory: for short runs, and under sanitizers\n\n"
    "Exit status: 0 done, 1 a result was wrong or something was not given back, 2 a call failed.";

static void options_parse(struct soak *soak, const char **program, const char **device, int argc,
                          char **argv)
{
    static const struct option options[] = {{"clients", required_argument, NULL, 'c'},
                                            {"requests", required_argument, NULL, 'r'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"shrink", required_argument, NULL, 'k'},
                                            {"daemon", required_argument, NULL, 'p'},
                                            {"device", required_argument, NULL, 'd'},
                                            {"any-memory", no_argument, NULL, 'z'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (letter) {
        case 'c':
            soak->client_count = (int)integer_parse("--clients", optarg, 1, MAX_CLIENTS);
            break;
        case 'r':
            soak->request_count = integer_parse("--requests", optarg, 1, INT64_C(1) << 40);
            break;
        case 's':
            soak->seed = (uint64_t)integer_parse("--seed", optarg, 0, INT64_MAX);
            break;
        case 'k':
            soak->shrink = integer_parse("--shrink", optarg, 1, 1024);
            break;
        case 'p':
            *program = optarg;
            break;
        case 'd':
            *device = optarg;
            break;
        case 'z':
            soak->any_memory = true;
            break;
        case 'h':
            puts(usage);
            exit(0);
        default:
            exit(2);
        }
    }
}

int main(int argc, char **argv)
{
    struct soak soak = {.client_count = 64, .request_count = 1000000, .shrink = 1, .seed = 1};
    const char *program = "axfoldd", *device = "auto";
    options_parse(&soak, &program, &device, argc, argv);
    bool crowd = optind == argc, fairness = crowd, passed = true;
    for (int i = optind; i < argc; i++) {
        if (strcmp(argv[i], "crowd") == 0)
            crowd = true;
        else if (strcmp(argv[i], "fairness") == 0)
            fairness = true;
        else
            errx(2, "there is no mode '%s'; see --help", argv[i]);
    }

    if (crowd) {
        daemon_open_program(&soak.daemon, program, device);
        mount_open(&soak.mount, &soak.daemon);
        passed = crowd_run(&soak);
        mount_close(&soak.mount);
        daemon_close(&soak.daemon);
    }
    if (fairness) {
        daemon_open_program(&soak.daemon, program, device);
        mount_open(&soak.mount, &soak.daemon);
        fairness_run(&soak);
        mount_close(&soak.mount);
        daemon_close(&soak.daemon);
    }
    return passed && !wrong_seen() ? 0 : 1;
}
