"""The four-letter words have ZooKeeper's shapes, and Prometheus accepts the metrics."""

from __future__ import annotations

import http.client
import re
import socket
import subprocess

from ensemble import Ensemble
from processes import session

# `SERVER=zookeeper` shows that ZooKeeper matches these too.
SHAPES = {
    "conf": r"^clientPort=\d+\nsecureClientPort=-1\ndataDir=.*\ntickTime=2000\n.*\nmembership: \nserver\.1=",
    "cons": r" /127\.0\.0\.1:\d+\[1\]\(queued=0,recved=\d+,sent=\d+,sid=SID,lop=\w+,est=\d+,to=40000,lcxid=0x2,"
    r"lzxid=0x\w+,lresp=\d+,llat=\d+,minlat=\d+,avglat=\d+,maxlat=\d+\)\n",
    "dirs": r"^datadir_size: [1-9]\d*\nlogdir_size: [1-9]\d*\n$",
    "dump": r"^SessionTracker dump:\n.*Sessions with Ephemerals \(\d+\):\n.*SID:\n\t/watched\n",
    "envi": r"^Environment:\nzookeeper\.version=3\.\d+\.\d+-",
    "isro": r"^rw$",
    "mntr": r"^zk_version\t3\..*\nzk_server_state\tleader\n.*zk_synced_followers\t2\n",
    "ruok": r"^imok$",
    "srvr": r"^Zookeeper version: 3\.[^\n]+\nLatency min/avg/max: \d+/[\d.]+/\d+\nReceived: [1-9]\d*\nSent: \d+\n"
    r"Connections: \d+\nOutstanding: 0\nZxid: 0x\w+\nMode: leader\nNode count: \d+\n",
    "stat": r"\nClients:\n( /127\.0\.0\.1:\d+\[\d\]\(queued=\d+,recved=\d+,sent=\d+\)\n)+\nLatency ",
    "wchc": r"SID\n\t/watched\n",
    "wchp": r"/watched\n\tSID\n",
    "wchs": r"^[1-9]\d* connections watching [1-9]\d* paths\nTotal watches:[1-9]\d*\n",
    "crst": r"^Connection stats reset\.\n$",
    "srst": r"^Server stats reset\.\n$",
}


def test_four_letter_words(cluster: Ensemble) -> None:
    port = cluster.ports[cluster.wait_ready()]
    with session(f"127.0.0.1:{port}") as client:
        client.get(client.create("/watched", ephemeral=True), watch=lambda _: None)
        for word, shape in SHAPES.items():
            with socket.create_connection(("127.0.0.1", port)) as connection:
                connection.sendall(word.encode())
                answer = connection.makefile().read()
            assert re.search(shape.replace("SID", hex(client.client_id[0])), answer, re.DOTALL), (word, answer)


def test_promtool_accepts_the_metrics(cluster: Ensemble) -> None:
    for port in cluster.ports:
        with session(f"127.0.0.1:{port}") as client:
            client.create("/counted-", sequence=True, ephemeral=True)
        scrape = http.client.HTTPConnection("127.0.0.1", port)
        scrape.request("GET", "/metrics")
        metrics = scrape.getresponse().read()
        assert b'latchd_request_duration_seconds_count{door="zookeeper",method="create"}' in metrics
        subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
