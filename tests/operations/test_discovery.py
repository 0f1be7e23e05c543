"""Registered services, as dig and Prometheus find them."""

import json
import socket
import subprocess
from functools import partial

import pytest
from ensemble import free_ports, latchd
from processes import Dialogue, eventually
from stage import fetch


def ask(port, *arguments):
    command = ["dig", "@127.0.0.1", "-p", str(port), "+time=30", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def answers(dig, *arguments):
    return sorted(dig("+short", *arguments).splitlines())


def register(stage, *arguments):
    stage.run("service", "register", "--persistent", *arguments)


@pytest.fixture
def dig(stage):
    port = free_ports(4)[3]
    stage.start(1, f"latchd.dnsListen=127.0.0.1:{port}")
    return partial(ask, port)


def test_a_service_has_address_and_srv_records_while_it_lives(stage, dig):
    provider = stage.hold("service", "register", "api", "192.0.2.7:80", "--weight", "3")
    eventually(lambda: answers(dig, "api.latchd") == ["192.0.2.7"])
    for address in ["192.0.2.7:81", "[2001:db8::1]:82", "host.example:83"]:
        register(stage, "api", address)
    assert answers(dig, "API.Latchd") == answers(dig, "c0000207.api.latchd", "+tcp") == ["192.0.2.7"]
    assert answers(dig, "api.latchd", "AAAA") == ["2001:db8::1"]
    expected = [
        "0 1 81 c0000207.api.latchd.",
        "0 1 82 20010db8000000000000000000000001.api.latchd.",
        "0 1 83 host.example.",
        "0 3 80 c0000207.api.latchd.",
    ]
    assert answers(dig, "api.latchd", "SRV") == answers(dig, "_api._tcp.latchd", "SRV") == expected
    assert "192.0.2.7" in dig("api.latchd", "SRV", "+noall", "+additional")
    provider.say("")
    eventually(lambda: answers(dig, "api.latchd", "SRV") == expected[:3])


def test_other_names_get_the_right_refusal(stage, dig):
    register(stage, "com.Shop.Orders", "192.0.2.1:80")
    register(stage, "private", "192.0.2.2:80", "--auth", "ann:password", "--acl", "creator-only")
    assert answers(dig, "com.shop.orders.latchd") == ["192.0.2.1"]
    for name in ["none.latchd", "private.latchd", "c0000202.private.latchd", "c0000202.com.shop.orders.latchd"]:
        assert "status: NXDOMAIN" in (reply := dig(name)) and "SOA" in reply, name
    for query in [["orders.latchd"], ["latchd"], ["_tcp.latchd"], ["com.shop.orders.latchd", "TXT"]]:
        assert "status: NOERROR" in (reply := dig(*query)) and "ANSWER: 0" in reply, query
    assert "status: REFUSED" in (reply := dig("site.test")) and "flags: qr rd;" in reply
    assert "status: BADVERS" in dig("latchd", "+edns=1", "+noednsnegotiation")
    assert "status: NOTIMP" in dig("latchd", "+opcode=update")
    assert "status: REFUSED" in dig("latchd", "AXFR", "+comments")


def test_a_broken_query_is_told_so_and_a_reply_gets_no_answer(dig):
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        asker.settimeout(60)
        asker.connect(("127.0.0.1", *dig.args))
        # Each header announces a question that is not there.
        for datagram in [b"", b"x", b"R1\x80\0\0\1" + bytes(6), b"Q2\0\0\0\1" + bytes(6)]:
            asker.send(datagram)
        assert asker.recv(512) == b"Q2\x80\1" + bytes(8)


def test_a_name_selects_a_zone_while_that_has_an_instance(stage, dig):
    register(stage, "api", "192.0.2.1:80", "--meta=zone=East")
    register(stage, "api", "192.0.2.2:80", "--meta=zone=west")
    register(stage, "api", "[2001:db8::2]:80", "--meta=zone=west")
    register(stage, "api", "host.example:80", "--meta=zone=south")
    both = ["192.0.2.1", "192.0.2.2"]
    for taken in ["api.east.zone", "c0000201.api"]:
        register(stage, taken, "192.0.2.9:80")
    assert answers(dig, "api.eAST.zone.latchd") == answers(dig, "c0000201.api.latchd") == ["192.0.2.1"]
    assert answers(dig, "api.east.zone.latchd", "AAAA") == []
    assert answers(dig, "api.west.zone.latchd", "AAAA") == ["2001:db8::2"]
    assert answers(dig, "_api._tcp.east.zone.latchd", "SRV") == ["0 1 80 c0000201.api.latchd."]
    assert answers(dig, "api.south.zone.latchd", "SRV") == ["0 1 80 host.example."]
    assert answers(dig, "api.south.zone.latchd") == answers(dig, "api.absent.zone.latchd") == both
    assert "status: NXDOMAIN" in dig("absent.east.zone.latchd")
    stage.run("service", "drain", "api", "192.0.2.1:80")
    assert answers(dig, "api.east.zone.latchd") == ["192.0.2.2"]
    assert len(answers(dig, "_api._tcp.east.zone.latchd", "SRV")) == 3


def test_the_settings_can_name_the_name_servers(stage):
    port = free_ports(4)[3]
    stage.start(1, f"latchd.dnsListen=127.0.0.1:{port}\nlatchd.dnsNameServers=2001:db8::53,dns.example")
    dig = partial(ask, port)
    assert answers(dig, "latchd", "NS") == ["1.ns.latchd.", "dns.example."]
    assert answers(dig, "1.ns.latchd", "AAAA") == ["2001:db8::53"]
    assert "status: NXDOMAIN" in dig("2.ns.latchd")


def test_a_long_answer_moves_to_tcp(stage, dig):
    for host in range(40):
        register(stage, "api", f"192.0.2.{host}:80")
    assert " tc " in dig("api.latchd", "SRV", "+ignore", "+bufsize=4096")
    assert len(answers(dig, "api.latchd", "SRV")) == len(answers(dig, "api.latchd", "+noedns")) == 40


def test_a_member_without_a_quorum_gives_no_answers(tmp_path, stage):
    client, peer, absent, port = free_ports(4)

    flags = [f"--listen=127.0.0.1:{client}", f"--dns-listen=127.0.0.1:{port}", "--dns-domain=shop.test"]
    members = f"--members=1=127.0.0.1:{peer},2=127.0.0.1:{absent}"
    stage.enter_context(Dialogue(latchd(), "serve", "--id=1", members, f"--data-dir={tmp_path}", *flags))
    eventually(lambda: "status: SERVFAIL" in ask(port, "api.shop.test"))
    with pytest.raises(OSError, match="503"):
        fetch(f"http://127.0.0.1:{client}/sd/prometheus")


def test_dns_cannot_go_round_required_authentication(tmp_path):
    flags = ["--listen=127.0.0.1:0", "--dns-listen=127.0.0.1:0", "--require-auth", "--admin-password=x"]
    refused = subprocess.run([latchd(), "serve", *flags], cwd=tmp_path, capture_output=True, timeout=60, check=False)
    assert b"DNS has no login" in refused.stderr


def test_the_list_of_targets_obeys_acls_and_has_only_safe_label_names(stage):
    stage.start()
    register(stage, "api", "[::1]:80", "--id", "one", "--meta", "a.b/é=c")
    register(stage, "web", "127.0.0.1:80")
    register(stage, "private", "127.0.0.1:81", "--auth", "ann:password", "--acl", "creator-only")
    assert [group["targets"] for group in json.loads(fetch(stage.url + "sd/prometheus"))] == [
        ["[::1]:80"],
        ["127.0.0.1:80"],
    ]
    [group] = json.loads(fetch(stage.url + "sd/prometheus?service=api"))
    labels = {"service": "api", "instance": "one", "weight": "1", "draining": "false", "metadata_a_b__": "c"}
    labels["healthy"] = "true"
    assert group["labels"] == {f"__meta_latchd_{name}": value for name, value in labels.items()}
    assert fetch(stage.url + "sd/prometheus?service=none") == "[]"


def test_prometheus_finds_a_registered_service_and_scrapes_it(stage):
    stage.start(3)
    # A member's own port serves as a program that has metrics.
    provider = stage.hold("service", "register", "api", stage.address, "--meta=scrape=true", "--meta=zone=east")
    query = stage.prometheus()
    eventually(lambda: query(f'latchd_ready{{job="api", zone="east", instance="{stage.address}"}} == 1'))
    provider.say("")
    eventually(lambda: not query('up{job="api"}'))
