"""Works under a lock, and stops if it is lost.

python lock.py HOST:PORT PATH SECONDS
"""

import asyncio
import sys

import grpc
from hold import Lost, hold

from latchd.v1.lock_pb2 import AcquireRequest, LockHoldRequest
from latchd.v1.lock_pb2_grpc import LockStub
from latchd.v1.types_pb2 import Grant


async def main(server: str, path: str, seconds: str) -> None:
    async def work(grant: Grant) -> None:
        # Give the token to whatever you write to, so that it can refuse an earlier holder.
        print("holding with token", grant.token, flush=True)
        await asyncio.sleep(float(seconds))

    async with grpc.aio.insecure_channel(server) as channel:
        await hold(LockStub(channel).Hold, LockHoldRequest(acquire=AcquireRequest(path=path)), work)
    print("released")


try:
    asyncio.run(main(*sys.argv[1:]))
except Lost as why:
    print("lost:", why)
    sys.exit(1)
