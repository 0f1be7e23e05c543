"""Prints a config's value, and each new one, through any outage.

python config.py HOST:PORT NAME
"""

import sys
import time

import grpc

from latchd.v1.config_pb2 import SubscribeRequest
from latchd.v1.config_pb2_grpc import ConfigStub

server, name = sys.argv[1:]
config, seen = ConfigStub(grpc.insecure_channel(server)), 0
while True:
    try:
        for update in config.Subscribe(SubscribeRequest(name=name, after_zxid=seen)):
            seen = max(seen, update.current.zxid)
            print(update.current.value.decode() if update.HasField("current") else "(no value)", flush=True)
    except grpc.RpcError as error:
        if error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNKNOWN):
            raise
        time.sleep(1)
