// Packets on a SOCK_SEQPACKET socket, with the descriptors that travel with them. No call raises
// SIGPIPE or closes a descriptor. `flags` is 0 or MSG_DONTWAIT.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum {
    PROTOCOL_VERSION = 1,
    PACKET_MAX_BYTES = 65536,
    PACKET_MAX_DESCRIPTORS = 8,
    // Of all the elements in one message, which leaves room for the rest of it.
    PACKET_MAX_INLINE_BYTES = 60 * 1024,
    PACKET_BATCH = 16, // for one system call
};

struct packet {
    size_t size;
    bool truncated;        // it was longer than PACKET_MAX_BYTES
    bool descriptors_lost; // there were too many, or this process may open no more
    int descriptor_count;
    int descriptors[PACKET_MAX_DESCRIPTORS]; // close-on-exec
};

// Returns 0 or an errno, EINTR and EAGAIN included.
int packet_send(int socket, const void *bytes, size_t size, const int *descriptors,
                int descriptor_count, int flags);

// `bytes` takes PACKET_MAX_BYTES. Returns 0 or an errno, EINTR and EAGAIN included; end of file and
// an empty packet are ECONNRESET. Whatever it returns, the caller owns the packet's descriptors.
int packet_receive(struct packet *packet, void *bytes, int socket, int flags);

// These two take up to PACKET_BATCH packets and never block. They return how many went or came, or
// -1 with errno set. The packets sent carry no descriptors. End of file comes as empty packets.
int packets_send(int socket, struct iovec *packets, int count);
int packets_receive(struct packet *packets, uint8_t (*bytes)[PACKET_MAX_BYTES], int count,
                    int socket);
