"""The PEM files of the scenarios that use TLS."""

import subprocess
from pathlib import Path

SERVER_NAME = "latchd.test"


def write(folder: Path, server_name: str = f"DNS:{SERVER_NAME}") -> None:
    """NAME.pem and NAME.key for `ca`, for the `server` and `client` that it signs, and for a `stranger` authority."""

    def issue(name: str, *options: str) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    issue("ca")
    issue("stranger")
    signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
    issue("server", *signed, "-addext", f"subjectAltName={server_name}")
    issue("client", *signed)
    (folder / "client-with-key.pem").write_text(
        (folder / "client.pem").read_text() + (folder / "client.key").read_text()
    )
