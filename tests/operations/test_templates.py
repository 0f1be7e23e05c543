"""A real nginx, whose upstream `latchd template` keeps current from the example in the docs."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ensemble import free_ports
from processes import Dialogue, eventually
from stage import fetch

DOCS = Path(__file__).parents[2] / "docs/templates.md"

NGINX = """
daemon off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    include conf.d/*;
    server {
        listen 127.0.0.1:PORT;
        location / { proxy_pass http://api; }
    }
}
"""


def backend(stage, name):
    """Starts a server that answers with its name, and gives its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(name.encode())

    server = stage.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever).start()
    stage.callback(server.shutdown)
    return f"127.0.0.1:{server.server_port}"


def test_nginx_follows_a_service_and_takes_no_directive_from_it(stage, tmp_path):
    stage.start()
    port = free_ports(1)[0]
    (tmp_path / "nginx.conf").write_text(NGINX.replace("PORT", str(port)))
    (tmp_path / "api.conf.j2").write_text(re.findall(r"```jinja\n(.*?)```", DOCS.read_text(), re.DOTALL)[0])
    output = tmp_path / "conf.d/api.conf"
    output.parent.mkdir()
    nginx = ["nginx", "-p", str(tmp_path), "-c", "nginx.conf", "-e", "stderr"]

    def answering():
        try:
            return {fetch(f"http://127.0.0.1:{port}/") for _ in range(6)}
        except OSError:
            return None

    def register(address, *flags):
        stage.run("service", "register", "api", address, "--persistent", *flags)

    one, two, intruder = (backend(stage, name) for name in ["one", "two", "intruder"])
    register(one)
    template = ["template", f"{tmp_path}/api.conf.j2", f"--output={output}", "--", *nginx, "-s", "reload"]
    stage.enter_context(Dialogue(*stage.command, *template))
    # Reloads fail until nginx runs.
    eventually(output.exists)
    owed = output.with_name(".api.conf.reload")
    assert owed.exists()
    stage.enter_context(Dialogue(*nginx))
    eventually(lambda: answering() == {"one"} and not owed.exists())

    # Curator's clients write an instance's node themselves, with any address.
    forged = {"address": f"{intruder}; server 127.0.0.1", "port": int(one.split(":")[1])}
    stage.run("create", "/services/api/forged", json.dumps(forged))
    register("nowhere.invalid:80")
    register(two, f"--meta=version=2\nserver {intruder}; #")
    eventually(lambda: answering() == {"one", "two"})
    assert len(re.findall(r"\bserver ", output.read_text())) == 2

    stage.cluster.kill(0)
    assert answering() == {"one", "two"}
    stage.cluster.start(0)
    stage.run("service", "drain", "api", one, "--connect-timeout=60s")
    eventually(lambda: answering() == {"two"})
