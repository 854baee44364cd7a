// docs/protocol.md must be enough to write a client: its bytes, its numbers and its example hold.
#include "proto/dtype.h"
#include "proto/op.h"
#include "proto/packet.h"
#include "proto/status.h"
#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

TestSuite(protocol_page, .init = cli_open, .fini = sandbox_close, .timeout = 120);

static size_t hex_parse(uint8_t *bytes, const char *text)
{
    size_t size = 0;
    for (char *end = NULL; *text; text = end) {
        bytes[size++] = (uint8_t)strtoul(text, &end, 16);
        cr_assert_gt(end, text, "not hexadecimal: %s", text);
    }
    return size;
}

Test(protocol_page, the_first_exchange_is_as_shown)
{
    static uint8_t shown[PACKET_MAX_BYTES], received[PACKET_MAX_BYTES];
    char *page = file_read(NULL, project_path("docs/protocol.md"));
    int socket = daemon_dial();
    int replies = 0;
    for (char *rest = page, *line; (line = strsep(&rest, "\n"));) {
        if (line[0] != '>' && line[0] != '<')
            continue;
        ssize_t size = (ssize_t)hex_parse(shown, line + 1);
        if (line[0] == '>') {
            cr_assert_eq(send(socket, shown, (size_t)size, 0), size);
        } else {
            cr_assert_eq(recv(socket, received, sizeof received, 0), size, "%s", line);
            cr_assert_arr_eq(received, shown, (size_t)size, "%s", line);
            replies++;
        }
    }
    cr_assert_eq(replies, 2);
    close(socket);
    free(page);
}

static void number_expect(const char *page, int number, const char *name)
{
    char entry[64];
    snprintf(entry, sizeof entry, " %d `%s`", number, name);
    cr_expect_not_null(strstr(page, entry), "the page lacks%s", entry);
}

Test(protocol_page, the_header_has_every_operation_under_its_number)
{
    char *header = file_read(NULL, project_path("client/include/axfold.h"));
#define X(id, number, ...) cr_expect(strstr(header, " AXF_" #id " = " #number), "AXF_" #id);
    OP_LIST(X)
#undef X
    free(header);
}

Test(protocol_page, every_number_is_listed)
{
    char *page = file_read(NULL, project_path("docs/protocol.md"));
#define X(id, number, name, ...) number_expect(page, number, name);
    DTYPE_LIST(X)
    OP_LIST(X)
    STATUS_LIST(X)
#undef X
    free(page);
}

// A distribution's protobuf serves its own Python, which need not be the first on $PATH.
static const char *python_find(void)
{
    static const char *const commands[] = {"/usr/bin/python3", "python3"};
    for (int i = 0; i < 2; i++) {
        const char *probe = "command -v protoc && \"$0\" -c 'import google.protobuf'";
        if (program_run(ARGUMENTS("sh", "-c", probe, commands[i])).status == 0)
            return commands[i];
    }
    return NULL;
}

Test(protocol_page, the_python_client_works)
{
    setenv("PROJECT", project_path(""), 1);
    const char *python = python_find();
    if (!python)
        cr_skip_test("it needs protoc and Python's protobuf");
    setenv("PYTHON", python, 1);
    SHELL_OUTPUT("inline: [5.0, 7.0, 9.0]\n"
                 "file: [3.0, 6.0]\n"
                 "shared: [2.5, 3.5, 4.5]\n"
                 "refused: status 1: axis 2 is out of range for a tensor of rank 2\n"
                 "event: reduce of 24 bytes on cpu\n"
                 "event: reduce of 24 bytes on cpu\n"
                 "event: reduce of 24 bytes on cpu\n",
                 "protoc --proto_path=\"$PROJECT/proto\" --python_out=. axfold.proto && "
                 "PYTHONPATH=. $PYTHON \"$PROJECT/docs/examples/client.py\" \"$AXFOLD_SOCKET\"");
}
