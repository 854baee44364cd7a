#!/usr/bin/env python3
"""A client of axfoldd that uses nothing but docs/protocol.md and protobuf.

protoc --proto_path=proto --python_out=. axfold.proto
PYTHONPATH=. python3 docs/examples/client.py SOCKET
"""

import fcntl
import mmap
import os
import socket
import struct
import sys
import tempfile
from collections.abc import Sequence

import axfold_pb2 as wire

PACKET_BYTES = 65536
F32 = 12
SUM, MEAN, MAX = 1, 3, 11


class Refusal(Exception):
    pass


class Client:
    def __init__(self, path: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.connect(path)
        self.last_id = 0
        self.early: dict[int, wire.Reply] = {}
        self.call(hello=wire.Hello(version=1))

    def send(self, descriptors: Sequence[int] = (), **kind: object) -> int:
        self.last_id += 1
        packet = wire.Request(id=self.last_id, **kind).SerializeToString()
        socket.send_fds(self.socket, [packet], descriptors)
        return self.last_id

    def wait(self, request: int) -> wire.Reply:
        while request not in self.early:
            packet = self.socket.recv(PACKET_BYTES)
            if not packet:
                raise ConnectionError("the daemon closed the connection")
            reply = wire.Reply.FromString(packet)
            if reply.id == 0:
                raise ConnectionError(reply.message)
            self.early[reply.id] = reply
        reply = self.early.pop(request)
        if reply.status != 0:
            raise Refusal(f"status {reply.status}: {reply.message}")
        return reply

    def call(self, descriptors: Sequence[int] = (), **kind: object) -> wire.Reply:
        return self.wait(self.send(descriptors, **kind))


def reduction(tensor: wire.Tensor, axis: int, operation: wire.Operation) -> wire.Reduce:
    question = wire.Question(operations=[operation], axes_given=True, axes=[axis])
    return wire.Reduce(input=tensor, question=question)


def floats(data: bytes) -> list[float]:
    return [value for (value,) in struct.iter_unpack("<f", data)]


def main(path: str) -> None:
    client = Client(path)
    data = struct.pack("<6f", 1, 2, 3, 4, 5, 6)
    matrix = {"dtype": F32, "shape": [2, 3]}

    # A Watch holds back what follows it, so it has a connection of its own.
    watcher = Client(path)
    cursor = watcher.call(watch=wire.Watch()).events.cursor

    inline = wire.Tensor(data=data, **matrix)
    reply = client.call(reduce=reduction(inline, 0, wire.Operation(op=SUM)))
    print("inline:", floats(reply.results[0].data))

    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(b"header" + data)
        stored = wire.Tensor(file=0, offset=6, **matrix)
        reply = client.call([file.fileno()], reduce=reduction(stored, 1, wire.Operation(op=MAX)))
    print("file:", floats(reply.results[0].data))

    descriptor = os.memfd_create("tensor", os.MFD_ALLOW_SEALING)
    os.ftruncate(descriptor, 4096)
    fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    with mmap.mmap(descriptor, 4096) as memory:
        handle = client.call([descriptor], attach=wire.Attach(shared=True)).handle
        os.close(descriptor)
        memory[: len(data)] = data
        shared = wire.Tensor(handle=handle, **matrix)
        means = wire.Tensor(handle=handle, dtype=F32, shape=[3], offset=64)
        mean = wire.Operation(op=MEAN, destination=means)
        # Requests take effect in order, so the second need not wait for the first one's reply.
        reducing = client.send(reduce=reduction(shared, 0, mean))
        client.call(release=wire.Release(handle=handle))
        client.wait(reducing)
        print("shared:", floats(memory[64:76]))

    try:
        client.call(reduce=reduction(inline, 2, wire.Operation(op=SUM)))
    except Refusal as refusal:
        print("refused:", refusal)

    jobs = 0
    while jobs < 3:
        news = watcher.call(watch=wire.Watch(after=cursor)).events
        cursor = news.cursor
        if news.missed:
            sys.exit(f"missed {news.missed} events")
        for event in news.events:
            if event.kind == "job" and event.pid == os.getpid():
                print(f"event: {event.action} of {event.bytes} bytes on {event.device}")
                jobs += 1


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: client.py SOCKET")
    main(sys.argv[1])
