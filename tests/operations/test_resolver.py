"""The domain, delegated to latchd, as Unbound resolves it.

All of it runs in a network namespace that has only a loopback device, so no query can leave.
"""

import subprocess

import pytest
from ensemble import latchd
from machines import ip, namespace
from processes import Dialogue, eventually

RESOLVER = "10.0.0.53"
ADDRESSES = ["10.0.0.1", "10.0.0.2", "10.0.0.3", RESOLVER, "fd00::1", "fd00::53"]

# Unbound has its own root zone. It asks for one more label at a time, in random case, and believes every NXDOMAIN.
UNBOUND = """
server:
    interface: {resolver}@5353
    outgoing-interface: {resolver}
    outgoing-interface: fd00::53
    access-control: 10.0.0.0/24 allow
    username: ""
    chroot: ""
    pidfile: ""
    use-syslog: no
    module-config: iterator
    root-hints: {folder}/hints
    local-zone: test. nodefault
    qname-minimisation-strict: yes
    use-caps-for-id: yes
auth-zone:
    name: .
    zonefile: {folder}/root
    for-downstream: no
    fallback-enabled: no
"""
HINTS = f". 60 NS root.test.\nroot.test. 60 A {RESOLVER}\n"
ROOT = ". 60 SOA root.test. root.test. 1 60 60 60 60\n" + HINTS + "shop.test. 60 NS 1.ns.shop.test.\n"


class Host:
    def __init__(self, stage, folder):
        self.stage, self.folder = stage, folder
        name = namespace(stage, "dns")
        ip(f"-n {name} link set lo up")
        for address in ADDRESSES:
            ip(f"-n {name} address add {address} dev lo" + " nodad" * (":" in address))
        self.inside = ["ip", "netns", "exec", name]

    def start(self, *command):
        self.stage.enter_context(Dialogue(*self.inside, *command))

    def serve(self, *flags):
        self.start(latchd(), "serve", "--dns-domain=shop.test", *flags)

    def delegate_to(self, address):
        kind = "AAAA" if ":" in address else "A"
        (self.folder / "root").write_text(f"{ROOT}1.ns.shop.test. 60 {kind} {address}\n")
        (self.folder / "hints").write_text(HINTS)
        (self.folder / "unbound.conf").write_text(UNBOUND.format(resolver=RESOLVER, folder=self.folder))
        self.start("unbound", "-d", "-c", f"{self.folder}/unbound.conf")
        eventually(lambda: "SOA" in self.resolve(".", "SOA"))

    def register(self, server, *arguments):
        flags = [f"--server={server}", "--connect-timeout=60s", "--persistent"]
        subprocess.run([*self.inside, latchd(), "service", "register", *flags, *arguments], check=True)

    def dig(self, server, *arguments):
        command = [*self.inside, "dig", f"@{server}", "+time=30", "+tries=1", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def resolve(self, *arguments):
        return self.dig(RESOLVER, "-p5353", *arguments)

    def answers(self, *arguments):
        return sorted(self.resolve("+short", *arguments).lower().splitlines())


@pytest.fixture
def host(stage, tmp_path):
    return Host(stage, tmp_path)


@pytest.mark.parametrize("wildcard, asked", [("0.0.0.0", "10.0.0.1"), ("[::]", "10.0.0.1"), ("[::]", "fd00::1")])
def test_on_a_wildcard_address_a_reply_comes_from_the_address_that_was_asked(host, wildcard, asked):
    """By its route, the reply would come from the resolver's own address. Over TCP it would pass anyway."""
    host.serve("--listen=127.0.0.1:2181", f"--dns-listen={wildcard}:53", f"--data-dir={host.folder}/data")
    host.register("127.0.0.1:2181", "api", "192.0.2.7:80")
    source = "fd00::53" if ":" in asked else RESOLVER
    assert host.dig(asked, "-b", source, "+short", "+ignore", "api.shop.test") == "192.0.2.7\n"
    host.delegate_to(asked)
    assert host.answers("api.shop.test") == ["192.0.2.7"]
    # The member advertises only its loopback address, which would be of no use to a resolver.
    assert host.dig(asked, "shop.test", "NS", "+noall", "+additional").split()[-1:] == [asked]


def test_a_resolver_follows_a_delegation_to_the_members(host):
    members = ",".join(f"{n}=127.0.0.1:288{n}" for n in (1, 2, 3))
    for n in (1, 2, 3):
        ports = [f"--listen=10.0.0.{n}:2181", f"--dns-listen=10.0.0.{n}:53"]
        host.serve(f"--id={n}", f"--members={members}", f"--data-dir={host.folder}/{n}", *ports)
    for service, address, zone in [
        ("com.shop.orders", "192.0.2.1:80", "east"),
        ("com.shop.orders", "192.0.2.2:81", "west"),
        ("com.shop.orders", "[2001:db8::2]:82", "west"),
        ("1.ns", "192.0.2.66:53", "east"),
    ]:
        host.register("10.0.0.1:2181", service, address, f"--meta=zone={zone}")
    servers = ["1.ns.shop.test.", "2.ns.shop.test.", "3.ns.shop.test."]
    addresses = ["10.0.0.1", "10.0.0.2", "10.0.0.3"]

    def all_answer(expected, *query):
        return all(host.dig(each, "+short", *query).split() == expected for each in addresses)

    eventually(lambda: all_answer(servers, "shop.test", "NS"))
    eventually(lambda: all_answer(["192.0.2.66"], "1.ns.east.zone.shop.test"))
    host.delegate_to("10.0.0.1")

    orders = "com.shop.orders"
    assert host.answers(f"{orders}.east.zone.shop.test") == ["192.0.2.1"]
    assert host.answers(f"{orders}.west.zone.shop.test", "AAAA") == ["2001:db8::2"]
    assert host.answers(f"{orders}.north.zone.shop.test") == ["192.0.2.1", "192.0.2.2"]
    target = f"c0000201.{orders}.shop.test."
    assert host.answers(f"_{orders}._tcp.east.zone.shop.test", "SRV") == [f"0 1 80 {target}"]
    assert host.answers(target) == ["192.0.2.1"]
    assert "status: NXDOMAIN" in host.resolve("absent.east.zone.shop.test")

    assert host.answers("shop.test", "NS") == servers
    assert [host.answers(server) for server in servers] == [["10.0.0.1"], ["10.0.0.2"], ["10.0.0.3"]]
    assert host.answers("shop.test", "SOA") == ["1.ns.shop.test. hostmaster.shop.test. 1 3600 600 1209600 5"]
