"""The conformance driver of the Python SDK: `main.py blocking` or `main.py asyncio`."""

import asyncio
import sys

from apis import AsyncApi, BlockingApi

if sys.argv[1] == "asyncio":
    asyncio.run(AsyncApi().serve())
else:
    BlockingApi().serve()
