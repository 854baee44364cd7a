// The library beside programs and daemons of other versions.
#include "tests/integration/support/wire.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

CPU_TEST(options_of_other_sizes_are_read_or_refused)
{
    axf_tensor *input = tensor_make(NULL, AXF_F32, SHAPE(2, 3));
    axf_op op = AXF_SUM;
    axf_result *result;
    struct {
        axf_reduce_options known;
        uint64_t later;
    } options = {{.size = sizeof options, .axes = (int[]){0}, .axis_count = 1}, 0};
    MUST(axf_reduce(&result, input, &op, 1, &options.known, NULL));
    cr_expect_eq(axf_tensor_count(axf_result_tensor(result, 0)), 3);
    axf_result_release(result);
    options.later = 1;
    REFUSED(axf_reduce(&result, input, &op, 1, &options.known, NULL), AXF_ERROR_UNSUPPORTED,
            "option");

    // What lies past an older program's structure is not read.
    options.known.size = offsetof(axf_reduce_options, device);
    options.known.device = "cuda:99";
    MUST(axf_reduce(&result, input, &op, 1, &options.known, NULL));
    cr_expect_eq(axf_tensor_count(axf_result_tensor(result, 0)), 3);
    axf_result_release(result);

    options.known.size = sizeof(void *);
    REFUSED(axf_reduce(&result, input, &op, 1, &options.known, NULL), AXF_ERROR_INVALID, "sizeof");
    axf_tensor_release(input);
}

#define FLAGGED(type) (&(type){.size = sizeof(type), .flags = UINT64_C(1) << 63})
#define FLAG_REFUSED(call) REFUSED(call, AXF_ERROR_UNSUPPORTED, "0x8000000000000000")

CPU_TEST(unknown_flags_are_refused)
{
    axf_tensor *tensor = tensor_make("cpu", AXF_F32, SHAPE(3)), *made;
    axf_op op = AXF_SUM;
    axf_result *result;
    axf_state *state;
    FLAG_REFUSED(axf_tensor_create(&made, service.client, AXF_F32, SHAPE(3),
                                   FLAGGED(axf_tensor_options), NULL));
    FLAG_REFUSED(axf_reduce(&result, tensor, &op, 1, FLAGGED(axf_reduce_options), NULL));
    FLAG_REFUSED(axf_name_set(tensor, "name", FLAGGED(axf_name_options), NULL));
    MUST(axf_state_create(&state, service.client, AXF_F32, SHAPE(3), &op, 1, NULL, NULL));
    FLAG_REFUSED(axf_state_add(state, tensor, FLAGGED(axf_batch_options), NULL));
    axf_state_release(state);
    axf_tensor_release(tensor);

    axf_client *client;
    cr_expect_eq(axf_connect(&client, FLAGGED(axf_connect_options)), AXF_ERROR_UNSUPPORTED);
    axf_disconnect(client);
}

enum {
    LATER_NUMBER = 77
};

// Every reply has a descriptor, and a field and a device of a later version. A state has one more
// part, the name "new" a later dtype, and Stop a later status.
static _Noreturn void later_daemon_serve(int connection)
{
    static uint8_t bytes[PACKET_MAX_BYTES];
    Axfold__Welcome welcome = AXFOLD__WELCOME__INIT;
    welcome.version = 1;
    Axfold__Tensor tensors[2] = {AXFOLD__TENSOR__INIT, AXFOLD__TENSOR__INIT};
    Axfold__Entry entries[2] = {AXFOLD__ENTRY__INIT, AXFOLD__ENTRY__INIT};
    for (int i = 0; i < 2; i++) {
        tensors[i].dtype = i ? AXF_U8 : LATER_NUMBER;
        entries[i].name = i ? "old" : "new";
        entries[i].tensor = &tensors[i];
        entries[i].writable = true;
    }
    Axfold__Mapping mapping = AXFOLD__MAPPING__INIT;
    mapping.bytes = 4096;
    mapping.tensor = &tensors[1];
    mapping.uuid = (ProtobufCBinaryData){16, (uint8_t *)"0123456789abcdef"};
    int memory = memfd_create("export", 0);
    for (ssize_t size; (size = recv(connection, bytes, sizeof bytes, 0)) > 0;) {
        Axfold__Request *request = axfold__request__unpack(NULL, (size_t)size, bytes);
        bool listing = request->kind_case == AXFOLD__REQUEST__KIND_LIST;
        bool turned =
            listing && request->list->after && strcmp(request->list->after->name, "new") == 0;
        Axfold__Entry *entry = &entries[turned];
        Axfold__Reply reply = AXFOLD__REPLY__INIT;
        reply.id = reply.handle = request->id;
        reply.status = request->kind_case == AXFOLD__REQUEST__KIND_STOP ? LATER_NUMBER : 0;
        reply.device = "later:0";
        reply.welcome = &welcome;
        reply.mapping = &mapping;
        reply.n_entries = 1;
        reply.entries = &entry;
        reply.more = listing && !turned;
        reply.n_part_words = 4;
        reply.part_words = (int64_t[]){2, 0, 0, 0};
        reply.base.n_unknown_fields = 1;
        reply.base.unknown_fields = &(ProtobufCMessageUnknownField){
            LATER_NUMBER, PROTOBUF_C_WIRE_TYPE_VARINT, 1, (uint8_t[]){1}};
        packet_send(connection, bytes, axfold__reply__pack(&reply, bytes), &memory, 1, 0);
        axfold__request__free_unpacked(request, NULL);
    }
    _exit(0);
}

Test(versions, a_later_daemon_serves_this_library, .init = sandbox_open, .fini = sandbox_close,
     .timeout = 120)
{
    struct sockaddr_un address = {AF_UNIX, "later.sock"};
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(listener, 1) == 0);
    pid_t daemon = fork();
    cr_assert_geq(daemon, 0);
    if (daemon == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        later_daemon_serve(accept(listener, NULL, NULL));
    }
    close(listener);
    axf_connect_options options = {.size = sizeof options, .socket = address.sun_path};
    MUST(axf_connect(&service.client, &options));

    axf_name_list *list;
    MUST(axf_name_list_get(&list, service.client, NULL));
    cr_assert_eq(list->count, 1);
    cr_expect_str_eq(list->names[0]->name, "old");
    axf_name_list_release(list);
    axf_tensor *tensor;
    REFUSED(axf_tensor_from_name(&tensor, service.client, "new", NULL), AXF_ERROR_UNSUPPORTED,
            "dtype 77");

    axf_export *exported;
    tensor = tensor_make("later", AXF_U8, SHAPE(1));
    MUST(axf_export_get(&exported, tensor, NULL));
    cr_expect(exported->size == 4096 && exported->uuid[15] == 'f' &&
              exported->view.dtype == AXF_U8);
    cr_expect_str_eq(exported->device, "later:0");
    int descriptor = exported->descriptor;
    cr_expect_eq(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
    axf_export_release(exported);
    cr_expect_eq(fcntl(descriptor, F_GETFD), -1);
    axf_tensor_release(tensor);

    axf_state *state;
    MUST(axf_state_create(&state, service.client, AXF_F32, SHAPE(3), (axf_op[]){AXF_SUM}, 1, NULL,
                          NULL));
    axf_state_release(state);

    axf_status status = axf_stop(service.client, NULL);
    cr_expect_eq((int)status, LATER_NUMBER);
    cr_expect_null(axf_status_name(status));
    cr_expect_str_eq(axf_status_text(status), "unknown status");
    axf_disconnect(service.client);
    cr_expect_eq(program_wait(daemon), 0);
}
