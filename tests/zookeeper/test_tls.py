"""Stores and certificates as keytool and OpenSSL make them work, and strangers' do not."""

from __future__ import annotations

import socket
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from ensemble import Ensemble, free_ports, latchd
from kazoo.security import make_acl
from OpenSSL import crypto
from processes import eventually, session

PASSWORD = "changeit"
VERSION_1, VERSION_3 = 0, 2
Credential = tuple[crypto.X509, crypto.PKey]


def issue(
    path: Path, issuer: Credential | None, version: int = VERSION_3, valid_for: int = 3600, names: bytes = b""
) -> Credential:
    """Writes a key and its certificate, whose subject is the file's stem."""
    key, certificate = crypto.PKey(), crypto.X509()
    key.generate_key(crypto.TYPE_RSA, 2048)
    certificate.set_version(version)
    certificate.get_subject().O = "Shop, Inc"
    certificate.get_subject().CN = path.stem
    certificate.set_serial_number(1)
    certificate.gmtime_adj_notBefore(-7200)
    certificate.gmtime_adj_notAfter(valid_for)
    certificate.set_pubkey(key)
    if version == VERSION_3:
        constraint = b"CA:FALSE" if issuer or names else b"CA:TRUE"
        certificate.add_extensions([crypto.X509Extension(b"basicConstraints", True, constraint)])
    if names:
        certificate.add_extensions([crypto.X509Extension(b"subjectAltName", False, names)])
    signer, signing_key = issuer or (certificate, key)
    certificate.set_issuer(signer.get_subject())
    certificate.sign(signing_key, "sha256")
    pem = crypto.FILETYPE_PEM
    path.write_bytes(crypto.dump_certificate(pem, certificate) + crypto.dump_privatekey(pem, key))
    return certificate, key


@pytest.fixture(scope="module")
def files(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("tls")
    authority, impostor = issue(folder / "ca.pem", None), issue(folder / "ca.impostor", None)
    for version in (VERSION_1, VERSION_3):
        issue(folder / f"app.good{version}", authority, version)
        issue(folder / f"app.expired{version}", authority, version, valid_for=-3600)
        issue(folder / f"app.foreign{version}", impostor, version)
    (folder / "ca.crt").write_bytes(crypto.dump_certificate(crypto.FILETYPE_PEM, authority[0]))
    return folder


@pytest.fixture(scope="module", params=["JKS", "PKCS12"])
def port(request: pytest.FixtureRequest, files: Path) -> Iterator[int]:
    store = files / request.param
    keytool = ["keytool", "-keystore", str(store), "-storetype", request.param, "-storepass", PASSWORD]
    own = ["-genkeypair", "-alias", "own", "-keyalg", "EC", "-dname", "CN=localhost", "-keypass", PASSWORD]
    subprocess.run([*keytool, *own], check=True)
    subprocess.run([*keytool, "-importcert", "-noprompt", "-alias", "ca", "-file", str(files / "ca.crt")], check=True)
    settings = [f"ssl.{kind}Store.location={store}\nssl.{kind}Store.password={PASSWORD}" for kind in ("key", "trust")]
    with Ensemble("latchd", 1, "\n".join(settings)) as node:
        yield node.ports[0]


def is_served(port: int, credential: Path | None, version: ssl.TLSVersion) -> bool:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.minimum_version = context.maximum_version = version
    if credential:
        context.load_cert_chain(credential)
    try:
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port))) as secured:
            secured.sendall(b"ruok")
            return secured.recv(4) == b"imok"
    except OSError:
        return False


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_only_valid_certificates_of_the_authority_pass(port: int, files: Path, version: ssl.TLSVersion) -> None:
    served = [path.name for path in sorted(files.glob("app.*")) if is_served(port, path, version)]
    assert served == [f"app.good{VERSION_1}", f"app.good{VERSION_3}"]
    assert not is_served(port, None, version)


def test_the_subject_is_an_x509_identity(port: int, files: Path) -> None:
    credential = str(files / f"app.good{VERSION_1}")
    hosts = f"127.0.0.1:{port}"
    with session(hosts, use_ssl=True, verify_certs=False, certfile=credential, keyfile=credential) as client:
        client.create("/own", b"mine", acl=[make_acl("auth", "", all=True)])
        assert client.get_acls("/own")[0] == [make_acl("x509", r"CN=app,O=Shop\, Inc", all=True)]
        assert client.get("/own")[0] == b"mine"


def test_an_import_reads_its_source_over_mutual_tls(files: Path) -> None:
    def run(*words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([latchd(), *words], capture_output=True, text=True, check=False)

    own = files / "localhost.pem"
    issue(own, None, names=b"IP:127.0.0.1")
    with Ensemble("latchd", 1) as target:
        secure = free_ports(7)[-1]
        settings = [
            f"secureClientPort={secure}", "secureClientPortAddress=127.0.0.1",
            "serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
            "ssl.trustStore.type=PEM", "ssl.hostnameVerification=false",
            f"ssl.keyStore.location={own}", f"ssl.trustStore.location={files / 'ca.crt'}",
        ]  # fmt: skip
        with Ensemble("zookeeper", 1, "\n".join(settings)):
            # ZooKeeper opens this port some time after the plain one.
            eventually(lambda: is_served(secure, files / f"app.good{VERSION_3}", ssl.TLSVersion.TLSv1_2))
            command = ["import", "--server", target.hosts, "--from", f"127.0.0.1:{secure}"]
            command += ["--from-cert", str(files / f"app.good{VERSION_3}"), "--from-cacert"]
            assert "invalid peer certificate" in run(*command, str(files / "ca.crt")).stderr
            done = run(*command, str(own))
            assert done.stdout.startswith("imported 3 znodes"), done.stderr
