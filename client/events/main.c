// axfold-events: carries a daemon's events over nanomsg. It is a program of its own because one
// stray frame from a peer can abort any process that has a nanomsg socket.
#include "client/events/feed.h"
#include "client/include/axfold.h"
#include "client/terminal/streams.h"
#include "client/terminal/text.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

const char program_name[] = "axfold-events";

static const char usage[] =
    "Usage: axfold-events publish URL [--socket PATH]\n"
    "       axfold-events subscribe URL... [--topic PREFIX]... [--json]\n"
    "Publish an axfold daemon's events over nanomsg, or follow those of many machines.\n\n"
    "A URL is ipc://PATH or tcp://HOST:PORT. TCP has no authentication: whoever can\n"
    "reach the port reads the events.\n\n"
    "Options:\n"
    "      --socket PATH   the daemon's socket (default: $AXFOLD_SOCKET)\n"
    "      --topic PREFIX  show only these topics, such as job or refusal.allocate\n"
    "      --json          print JSON, one object a line\n"
    "  -h, --help          show this help\n"
    "      --version       show the version\n\n"
    "Examples:\n"
    "  axfold-events publish ipc:///run/axfold-events/events\n"
    "  axfold-events subscribe tcp://gpu1:7070 tcp://gpu2:7070 --topic fault\n";

struct arguments {
    bool help, version, json;
    const char *socket;
    const char **topics; // ends with NULL
    int topic_count;
};

static bool arguments_parse(struct arguments *arguments, int argc, char **argv)
{
    static const struct option names[] = {
        {"socket", required_argument, NULL, 's'}, {"topic", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},         {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},      {0}};
    for (int code; (code = getopt_long(argc, argv, ":h", names, NULL)) != -1;) {
        if (code == ':')
            return complain("%s needs a value", argv[optind - 1]);
        if (code == '?')
            return complain("unknown option '%s'; 'axfold-events --help' lists them",
                            argv[optind - 1]);
        if (code == 's')
            arguments->socket = optarg;
        if (code == 't')
            arguments->topics[arguments->topic_count++] = optarg;
        arguments->json |= code == 'j';
        arguments->help |= code == 'h';
        arguments->version |= code == 'v';
    }
    return true;
}

static void publish_run(const struct arguments *arguments, char **urls, int count)
{
    if (count != 1)
        complain("publish takes one URL, such as ipc://PATH");
    else if (arguments->json || arguments->topic_count > 0)
        complain("publish takes neither --json nor --topic");
    else
        feed_publish(urls[0], arguments->socket);
}

static void subscribe_run(const struct arguments *arguments, char **urls, int count)
{
    if (count == 0)
        complain("subscribe takes one URL or more, such as ipc://PATH or tcp://HOST:PORT");
    else if (arguments->socket)
        complain("subscribe does not take --socket");
    else
        feed_subscribe(urls, count, arguments->topics, arguments->json);
}

static int command_run(const struct arguments *arguments, char **words, int count)
{
    if (arguments->help)
        fputs(usage, stdout);
    else if (arguments->version)
        printf("axfold-events %s\n", axf_version());
    else if (count > 0 && strcmp(words[0], "publish") == 0)
        publish_run(arguments, words + 1, count - 1);
    else if (count > 0 && strcmp(words[0], "subscribe") == 0)
        subscribe_run(arguments, words + 1, count - 1);
    else
        complain("the command must be publish or subscribe; see 'axfold-events --help'");
    return arguments->help || arguments->version ? EXIT_DONE : EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
    streams_prepare();
    int status = EXIT_TROUBLE;
    struct arguments arguments = {.topics =
                                      (const char **)calloc((size_t)argc + 1, sizeof(char *))};
    if (!arguments.topics)
        complain("out of memory");
    else if (arguments_parse(&arguments, argc, argv))
        status = command_run(&arguments, argv + optind, argc - optind);
    free((void *)arguments.topics);
    return streams_finish() ? status : EXIT_TROUBLE;
}
