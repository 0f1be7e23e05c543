"""Plain HTTP from Python, on three members and one kept connection: a lease's acquire and release, and a get.

$(./setup) plain_http.py [SECONDS]
"""

import contextlib
import http.client
import json
import sys
from typing import Any

from ensemble import Ensemble
from load import report
from unary import SECONDS, WARM, repeat


def measure(connection: http.client.HTTPConnection, seconds: float) -> None:
    def post(method: str, **request: Any) -> Any:
        body = json.dumps(request).encode()
        connection.request("POST", f"/latchd.v1.{method}", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = json.load(response)
        if response.status != http.HTTPStatus.OK:
            sys.exit(f"{method}: {answer}")
        return answer

    def lease() -> None:
        post("Lease/Release", secret=post("Lock/Acquire", path="/x", lease_ms=30_000)["secret"])

    def get() -> None:
        post("Tree/Get", path="/node")

    post("Tree/Create", path="/node")
    for workload, cycle in (("http-lease", lease), ("http-get", get)):
        repeat(cycle, min(WARM, seconds))
        report("latchd", [repeat(cycle, seconds, workload)])


if __name__ == "__main__":
    with Ensemble("latchd", 3) as cluster:
        leader = cluster.leader_first().split(",")[0]
        with contextlib.closing(http.client.HTTPConnection(leader)) as connection:
            measure(connection, float(sys.argv[1]) if sys.argv[1:] else SECONDS)
