"""The files in deploy/: checked by their own tools, and their commands run as they are written."""

import json
import os
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import yaml
from machines import BINARY, USER, Machine, Network
from processes import eventually
from stage import DEPLOY, fetch

PASSWORD = "admin-password"
SECRETS = {"/etc/latchd/cluster-secret": "cluster-secret\n", "/etc/latchd/admin-password": PASSWORD + "\n"}


def image(instruction):
    return re.findall(rf"^{instruction} (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)


def container(names, arguments, environment, files):
    assert image("USER") == [f"{USER}:{USER}"]
    defaults = dict(pair.split("=", 1) for pair in image("ENV"))
    return Machine(names, json.loads(image("ENTRYPOINT")[0]) + arguments, defaults | environment, files)


def assert_is_a_cluster(network, hosts):
    for host in hosts:
        eventually(partial(network.answers, 0, f"http://{host}:2181/sd/prometheus"))
    client = [BINARY, f"--server={hosts[-1]}:2181", "--connect-timeout=60s"]
    assert network.succeeds(0, *client, "lock", "/job", "--", "/bin/true")
    assert network.succeeds(0, *client, f"--auth=super:{PASSWORD}", "backup", "/var/lib/latchd/backup")
    assert not network.succeeds(0, *client, "backup", "/var/lib/latchd/backup")


def test_the_image_runs_a_lone_node(tmp_path, stage):
    network = Network(stage, tmp_path, [container(["node"], json.loads(image("CMD")[0]), {}, {})])
    eventually(lambda: network.answers(0, "http://10.0.0.1:2181/readyz"))


def test_the_compose_file_forms_a_cluster(tmp_path, stage):
    secrets = {"LATCHD_CLUSTER_SECRET": "cluster-secret", "LATCHD_ADMIN_PASSWORD": PASSWORD}
    resolve = ["docker-compose", "-f", str(DEPLOY / "compose.yaml"), "config"]
    services = yaml.safe_load(subprocess.check_output(resolve, env=os.environ | secrets))["services"]
    members = {name: service for name, service in services.items() if "build" in service}
    machines = [container(["0123abcd", name], it["command"], it["environment"], {}) for name, it in members.items()]
    network = Network(stage, tmp_path, machines)
    assert_is_a_cluster(network, list(members))
    assert network.succeeds(0, *members["latchd-1"]["healthcheck"]["test"][1:])
    mounted = re.findall(r"\./([\w/.]+):", (DEPLOY / "compose.yaml").read_text())
    assert mounted and all((DEPLOY / path).exists() for path in mounted)


def test_the_stateful_set_forms_a_cluster(tmp_path, stage):
    manifest = DEPLOY / "kubernetes.yaml"
    subprocess.run([Path(sys.executable).with_name("kubernetes-validate"), "--strict", manifest], check=True)
    [spec] = [it["spec"] for it in yaml.safe_load_all(manifest.read_text()) if it["kind"] == "StatefulSet"]
    [server] = spec["template"]["spec"]["containers"]
    machines = []
    for ordinal in range(spec["ordinals"]["start"], spec["ordinals"]["start"] + spec["replicas"]):
        fields = {"metadata.namespace": "shop", "metadata.labels['apps.kubernetes.io/pod-index']": str(ordinal)}
        values = {it["name"]: fields[it["valueFrom"]["fieldRef"]["fieldPath"]] for it in server["env"]}
        arguments = [re.sub(r"\$\((\w+)\)", r"{\1}", word).format_map(values) for word in server["args"]]
        pod = f"latchd-{ordinal}"
        names = [pod, f"{pod}.{spec['serviceName']}", f"{pod}.{spec['serviceName']}.shop.svc", "latchd.shop"]
        machines.append(container(names, arguments, values, SECRETS))
    network = Network(stage, tmp_path, machines)
    assert_is_a_cluster(network, [machine.names[2] for machine in machines] + ["latchd.shop"])
    ports = {port["name"]: port["containerPort"] for port in server["ports"]}
    for probe in (server[f"{kind}Probe"]["httpGet"] for kind in ["startup", "liveness", "readiness"]):
        assert network.answers(0, f"http://10.0.0.2:{ports[probe['port']]}{probe['path']}")


def test_the_systemd_unit_forms_a_cluster(tmp_path, stage):
    unit = (DEPLOY / "systemd/latchd.service").read_text()
    copy = tmp_path / "latchd.service"
    # It checks that the program exists.
    copy.write_text(unit.replace(BINARY, os.environ["LATCHD"]))
    verdict = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True, check=True)
    assert copy.name not in verdict.stderr, verdict.stderr
    command = shlex.split(re.findall(r"^ExecStart=(.*)", unit, re.MULTILINE)[0])
    files = SECRETS | {"/etc/latchd/zoo.cfg": (DEPLOY / "systemd/zoo.cfg").read_text()}
    machines = [Machine([f"latchd-{id}"], command, {}, files | {"/var/lib/latchd/myid": id}) for id in "123"]
    assert_is_a_cluster(Network(stage, tmp_path, machines), [machine.names[0] for machine in machines])


def test_promtool_accepts_the_config_and_the_alerts_fire():
    for arguments in ["check config prometheus.yml", "test rules alerts.test.yml"]:
        subprocess.run(["promtool", *arguments.split()], cwd=DEPLOY / "prometheus", check=True)


def test_every_alert_has_a_test_and_advice():
    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "prometheus/alerts.yml").read_text())
    for other in [DEPLOY / "prometheus/alerts.test.yml", DEPLOY / "../docs/operations.md"]:
        assert set(re.findall(r"Latchd[A-Z]\w+", other.read_text())) == set(alerts)


def test_every_metric_that_is_named_exists_and_every_panel_has_data(stage):
    stage.start(3)
    query = stage.prometheus()
    stage.run("lock", "/job", "--", "true")
    page = fetch(stage.url + "metrics")
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    alerts, dashboard = (DEPLOY / "prometheus/alerts.yml").read_text(), (DEPLOY / "grafana/dashboard.json").read_text()
    names = set(re.findall(r"latchd_\w+", alerts + dashboard))
    eventually(lambda: query('count(up{job="latchd"} == 1) == 3'))
    eventually(lambda: query("latchd_lock_hold_seconds_count > 0"))
    for name in names:
        eventually(partial(query, name))
    for panel in json.loads(dashboard)["panels"]:
        for target in panel["targets"]:
            eventually(partial(query, target["expr"].replace("$job", "latchd").replace("$__rate_interval", "1m")))
    manual = (DEPLOY / "../docs/operations.md").read_text()
    assert [name for name in re.findall(r"^# TYPE latchd_(\w+)", page, re.MULTILINE) if f"`{name}`" not in manual] == []
