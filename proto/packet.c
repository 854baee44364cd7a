#include "proto/packet.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PACKET_MAX_DESCRIPTORS * sizeof(int))];
};

_Static_assert(sizeof(union control) == CMSG_LEN(PACKET_MAX_DESCRIPTORS * sizeof(int)),
               "padding would let the kernel install more descriptors than a packet holds");

int packet_send(int socket, const void *bytes, size_t size, const int *descriptors,
                int descriptor_count, int flags)
{
    if (size > PACKET_MAX_BYTES || descriptor_count > PACKET_MAX_DESCRIPTORS)
        return EMSGSIZE;

    union control control = {.bytes = {0}};
    struct iovec vector = {.iov_base = (void *)bytes, .iov_len = size};
    struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1};
    if (descriptor_count > 0) {
        size_t length = (size_t)descriptor_count * sizeof(int);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(length);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(length);
        memcpy(control.bytes + CMSG_LEN(0), descriptors, length);
    }
    return sendmsg(socket, &message, flags | MSG_NOSIGNAL) < 0 ? errno : 0;
}

int packets_send(int socket, struct iovec *packets, int count)
{
    struct mmsghdr messages[PACKET_BATCH];
    for (int i = 0; i < count; i++)
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &packets[i], .msg_iovlen = 1}};
    return sendmmsg(socket, messages, (unsigned)count, MSG_DONTWAIT | MSG_NOSIGNAL);
}

// What a packet is received into.
struct landing {
    struct iovec vector;
    alignas(struct cmsghdr) char control[sizeof(union control)];
};

static struct msghdr landing_prepare(struct landing *landing, void *bytes)
{
    landing->vector = (struct iovec){.iov_base = bytes, .iov_len = PACKET_MAX_BYTES};
    return (struct msghdr){.msg_iov = &landing->vector,
                           .msg_iovlen = 1,
                           .msg_control = landing->control,
                           .msg_controllen = sizeof landing->control};
}

static void packet_describe(struct packet *packet, struct msghdr *message, size_t size)
{
    *packet = (struct packet){.size = size,
                              .truncated = message->msg_flags & MSG_TRUNC,
                              .descriptors_lost = message->msg_flags & MSG_CTRUNC};
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
         header = CMSG_NXTHDR(message, header)) {
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
            continue;
        size_t length = header->cmsg_len - CMSG_LEN(0);
        memcpy(packet->descriptors + packet->descriptor_count, CMSG_DATA(header), length);
        packet->descriptor_count += (int)(length / sizeof(int));
    }
}

int packet_receive(struct packet *packet, void *bytes, int socket, int flags)
{
    struct landing landing;
    struct msghdr message = landing_prepare(&landing, bytes);
    *packet = (struct packet){0};
    ssize_t size = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    if (size < 0)
        return errno;
    packet_describe(packet, &message, (size_t)size);
    return size == 0 ? ECONNRESET : 0;
}

int packets_receive(struct packet *packets, uint8_t (*bytes)[PACKET_MAX_BYTES], int count,
                    int socket)
{
    struct landing landings[PACKET_BATCH];
    struct mmsghdr messages[PACKET_BATCH];
    for (int i = 0; i < count; i++)
        messages[i] = (struct mmsghdr){.msg_hdr = landing_prepare(&landings[i], bytes[i])};
    int came = recvmmsg(socket, messages, (unsigned)count, MSG_DONTWAIT | MSG_CMSG_CLOEXEC, NULL);
    for (int i = 0; i < came; i++)
        packet_describe(&packets[i], &messages[i].msg_hdr, messages[i].msg_len);
    return came;
}
