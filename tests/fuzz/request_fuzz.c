// A daemon on threads of this process, and one connection to it for each input, which is a script
// (script.h). Requests run on the CPU device. Afterwards the daemon must hold nothing.
#include "client/include/axfold.h"
#include "daemon/server/server.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/script.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    STACK_BYTES = 8 << 20,
    REGION_BYTES = 300 << 10, // of the memory and files that packets carry
    PATIENCE_MS = 10,         // after which the script goes on without a reply
    MAX_HANDLES = 16,
};

// Low enough for an input to meet each of them.
static const char settings[] = "[daemon]\ndevice = cpu\nstop_grace = 0\n"
                               "[limits]\ndevice_memory = 8M\nshared_memory = 1M\n"
                               "descriptors = 6\nhandles = 12\nnames = 3\nrequests = 24\n";

static struct {
    struct config config;
    pthread_t thread;
    axf_client *observer; // NULL while no daemon runs
} daemon_here;

struct talk {
    int socket;
    int unanswered;
    bool stops; // the daemon has been asked to
    int handle_count;
    uint64_t handles[MAX_HANDLES];
};

static void *daemon_run(void *unused)
{
    FUZZ_REQUIRE(server_run(&daemon_here.config) == EXIT_STOPPED);
    return unused;
}

static void daemon_configure(void)
{
    static char config_path[4096], socket_path[4096];
    static char *arguments[] = {"axfoldd", "--config", config_path, "--socket", socket_path, NULL};
    snprintf(config_path, sizeof config_path, "%s",
             fuzz_file("config", settings, strlen(settings)));
    snprintf(socket_path, sizeof socket_path, "%.4000s.sock", config_path);
    struct error error = {0};
    if (!config_parse(&daemon_here.config, 5, arguments, &error))
        fuzz_fail(__FILE__, __LINE__, error.message);
}

static void daemon_start(void)
{
    const char *path = daemon_here.config.socket.address.sun_path;
    if (!path[0])
        daemon_configure();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    FUZZ_REQUIRE(pthread_create(&daemon_here.thread, &attributes, daemon_run, NULL) == 0);
    pthread_attr_destroy(&attributes);
    axf_connect_options options = {.size = sizeof options, .socket = path};
    while (axf_connect(&daemon_here.observer, &options) != AXF_OK) {
        axf_disconnect(daemon_here.observer);
        usleep(100);
    }
}

// A Stop that the script sent may or may not have been obeyed.
static void daemon_stop(void)
{
    axf_stop(daemon_here.observer, NULL);
    axf_disconnect(daemon_here.observer);
    daemon_here.observer = NULL;
    pthread_join(daemon_here.thread, NULL);
}

static bool daemon_is_empty(void)
{
    axf_client *observer = daemon_here.observer;
    axf_info *info;
    FUZZ_REQUIRE(axf_info_get(&info, observer, NULL) == AXF_OK);
    bool alone = info->client_count == 1;
    bool empty = alone && info->buffer_count == 0 && info->devices[0]->memory_used == 0 &&
                 info->devices[0]->job_count == 0;
    axf_info_release(info);
    if (alone && !empty) {
        axf_name_list *list;
        FUZZ_REQUIRE(axf_name_list_get(&list, observer, NULL) == AXF_OK);
        for (size_t i = 0; i < list->count; i++)
            axf_name_remove(observer, list->names[i]->name, NULL); // unless its time just ran out
        axf_name_list_release(list);
    }
    return empty;
}

// Mostly holes. It is a regular file whether or not it is sealed.
static int region_make(int seals)
{
    uint8_t bytes[512];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * i + 127);
    int region = memfd_create("fuzz", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    FUZZ_REQUIRE(region >= 0 && write(region, bytes, sizeof bytes) == sizeof bytes);
    FUZZ_REQUIRE(ftruncate(region, REGION_BYTES) == 0 && fcntl(region, F_ADD_SEALS, seals) == 0);
    return region;
}

static int descriptors_make(int *descriptors, enum cargo cargo)
{
    switch (cargo) {
    case CARGO_NONE:
        return 0;
    case CARGO_PIPE:
        FUZZ_REQUIRE(pipe2(descriptors, O_CLOEXEC) == 0);
        return 2;
    case CARGO_SHARED:
        descriptors[0] = region_make(F_SEAL_SHRINK);
        return 1;
    case CARGO_READ_ONLY:
        descriptors[0] = region_make(F_SEAL_SHRINK | F_SEAL_WRITE);
        return 1;
    default:
        descriptors[0] = region_make(0);
        return 1;
    }
}

// Returns false if none came in time, or the daemon has ended the connection.
static bool reply_take(struct talk *talk)
{
    static uint8_t bytes[PACKET_MAX_BYTES];
    struct packet packet;
    if (poll(&(struct pollfd){.fd = talk->socket, .events = POLLIN}, 1, PATIENCE_MS) != 1 ||
        packet_receive(&packet, bytes, talk->socket, MSG_DONTWAIT) != 0)
        return false;
    FUZZ_REQUIRE(talk->unanswered-- > 0 && !packet.truncated && packet.descriptor_count == 0);
    Axfold__Reply *reply = axfold__reply__unpack(NULL, packet.size, bytes);
    FUZZ_REQUIRE(reply && reply->status != STATUS_INTERNAL);
    FUZZ_REQUIRE((reply->status == STATUS_OK) == (reply->message[0] == '\0'));
    FUZZ_REQUIRE(!strchr(reply->message, '\n'));
    if (reply->handle && talk->handle_count < MAX_HANDLES)
        talk->handles[talk->handle_count++] = reply->handle;
    axfold__reply__free_unpacked(reply, NULL);
    return true;
}

static void line_play(struct talk *talk, const struct line *line)
{
    static uint8_t bytes[PACKET_MAX_BYTES];
    size_t size = line->size;
    memcpy(bytes, line->bytes, size);
    Axfold__Request *request = axfold__request__unpack(NULL, size, bytes);
    if (request) {
        talk->stops |= request->kind_case == AXFOLD__REQUEST__KIND_STOP;
        script_resolve_handles(&request->base, talk->handles, talk->handle_count);
        size = axfold__request__pack(request, bytes);
        axfold__request__free_unpacked(request, NULL);
    }

    int descriptors[2];
    int count = descriptors_make(descriptors, line->cargo);
    talk->unanswered +=
        packet_send(talk->socket, bytes, size, descriptors, count, MSG_DONTWAIT) == 0;
    while (line->waits && talk->unanswered > 0 && reply_take(talk)) {
    }
    for (int i = 0; i < count; i++) {
        if (line->cargo == CARGO_SHRINKING)
            FUZZ_REQUIRE(ftruncate(descriptors[i], 100) == 0);
        close(descriptors[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!daemon_here.observer)
        daemon_start();
    int descriptor_count = fuzz_descriptor_count();
    const struct sockaddr_un *address = &daemon_here.config.socket.address;
    struct talk talk = {.socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
    FUZZ_REQUIRE(connect(talk.socket, (const struct sockaddr *)address, sizeof *address) == 0);
    struct line lines[SCRIPT_MAX_LINES];
    int count = script_read(lines, data, size);
    for (int i = 0; i < count; i++)
        line_play(&talk, &lines[i]);
    close(talk.socket);

    if (talk.stops)
        daemon_stop();
    // What is never given back shows as a timeout.
    while ((!talk.stops && !daemon_is_empty()) || fuzz_descriptor_count() > descriptor_count)
        usleep(20);
    return 0;
}
