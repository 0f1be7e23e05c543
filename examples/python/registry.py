"""Registers an instance, and prints all the instances of its service whenever they change.

python registry.py HOST:PORT SERVICE ADDRESS
"""

import asyncio
import sys

import grpc
from hold import hold

from latchd.v1.registry_pb2 import Instance, RegisterRequest, Registration, RegistryHoldRequest, WatchServiceRequest
from latchd.v1.registry_pb2_grpc import RegistryStub


async def main(server: str, service: str, address: str) -> None:
    async def discover(_: Registration) -> None:
        addresses: dict[str, str] = {}
        async for change in registry.Watch(WatchServiceRequest(service=service)):
            if change.reset:
                addresses.clear()
            addresses |= {instance.id: instance.address for instance in change.present}
            for gone in change.gone:
                addresses.pop(gone, None)
            if not change.more:
                print(*sorted(addresses.values()), flush=True)

    async with grpc.aio.insecure_channel(server) as channel:
        registry = RegistryStub(channel)
        register = RegisterRequest(service=service, instance=Instance(address=address))
        await hold(registry.Hold, RegistryHoldRequest(register=register), discover)


asyncio.run(main(*sys.argv[1:]))
