"""A stock gRPC client. For each line "TARGET COUNT" it makes so many calls, and prints who answered each."""

import functools
import sys

import grpc
from google.protobuf.wrappers_pb2 import StringValue


@functools.cache
def channel(target: str) -> grpc.Channel:
    return grpc.insecure_channel(target)


def call(target: str) -> str:
    method: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel(target).unary_unary("/test.Backend/Name")
    try:
        reply = method(b"", timeout=30)
    except grpc.RpcError as error:
        return error.code().name
    return StringValue.FromString(reply).value


if __name__ == "__main__":
    for line in sys.stdin:
        target, count = line.split()
        print(*(call(target) for _ in range(int(count))), flush=True)
