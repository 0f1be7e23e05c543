//! Commands under `latchd lock`, `elect` and `service register`.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::harness::{Cluster, Flow, Process, Proxy, soon, until};

/// Prints its own pid, a child's, and that of an orphan with its own session and environment; then reads a line.
const FAMILY: &str = "sleep 300 & child=$!; orphan=$(env -i setsid sleep 300 >/dev/null 2>&1 & echo $!)
    echo $$ $child $orphan; read line";

/// For a session that is to expire. The command has a tenth of it to die in.
const EXPIRES: &str = "--session-timeout=10s";

struct Family {
    holder: Process,
    pids: Vec<i32>,
}

impl Family {
    async fn start(cluster: &Cluster, hold: &[&str]) -> Self {
        let mut command = cluster.command(hold);
        command.args(["--", "sh", "-c", FAMILY]);
        let mut holder = Process::spawn(&mut command);
        let pids = holder.line().await.split(' ').map(|pid| pid.parse().unwrap()).collect();
        let family = Self { holder, pids };
        assert_eq!(family.alive(), 3);
        family
    }

    fn alive(&self) -> usize {
        self.pids.iter().filter(|pid| Path::new(&format!("/proc/{pid}")).exists()).count()
    }

    async fn assert_dead_when_the_lock_passes_on(&self, cluster: &Cluster) {
        let _next = soon(cluster.client().await.lock("/l").acquire()).await.unwrap();
        assert_eq!(self.alive(), 0);
    }
}

#[tokio::test]
async fn the_command_has_stdin_and_stdout_and_gives_the_exit_status() {
    let cluster = Cluster::lone().await;
    let mut cat = cluster.spawn(&["lock", "/l", "--", "cat"]);
    cat.write("through\n").await;
    assert_eq!(cat.line().await, "through");
    cluster.run(&["lock", "/l", "--wait", "300ms", "--", "true"]).await.failure(75, "/l");
    assert_eq!(cat.finish().await.success(), "");

    cluster.run(&["lock", "/l", "--wait", "0s", "--", "sh", "-c", "exit 7"]).await.failure(7, "");
    cluster.run(&["lock", "/l", "--", "sh", "-c", "kill -9 $$"]).await.failure(137, "");
    cluster.run(&["lock", "/l", "--", "/no/such/program"]).await.failure(127, "cannot run /no/such/program");
}

#[tokio::test]
async fn a_fence_from_the_environment_guards_writes() {
    let cluster = Cluster::lone().await;
    let script = "\"$0\" create /a --fence $LATCHD_FENCE >/dev/null && printf %s $LATCHD_FENCE";
    let fence =
        cluster.run(&["lock", "/l", "--", "sh", "-c", script, env!("CARGO_BIN_EXE_latchd")]).await.success();
    cluster.run(&["set", "/a", "late", "--fence", &fence]).await.failure(1, "/l");
}

#[tokio::test]
async fn signals_reach_the_command_and_take_a_waiter_out_of_line() {
    let cluster = Cluster::lone().await;
    let lock = cluster.client().await.lock("/l");
    let script = "trap 'echo usr1' USR1; trap 'exit 3' TERM; echo ready; while :; do sleep 300 & wait; done";
    let mut holder = cluster.spawn(&["lock", "/l", "--", "sh", "-c", script]);
    assert_eq!(holder.line().await, "ready");

    let waiter = cluster.spawn(&["lock", "/l", "--", "echo", "ran"]);
    until(async || lock.inspect().await.unwrap().waiter_count == 1).await;
    waiter.signal(Signal::TERM);
    waiter.finish().await.failure(143, "");
    assert_eq!(lock.inspect().await.unwrap().waiter_count, 0);

    holder.signal(Signal::USR1);
    assert_eq!(holder.line().await, "usr1");
    holder.signal(Signal::TERM);
    holder.finish().await.failure(3, "");
    assert!(lock.try_acquire().await.unwrap().is_some());
}

#[tokio::test]
async fn descendants_die_when_the_command_exits() {
    let cluster = Cluster::lone().await;
    let mut family = Family::start(&cluster, &["lock", "/l"]).await;
    family.holder.write("\n").await;
    family.assert_dead_when_the_lock_passes_on(&cluster).await;
    family.holder.finish().await.success();
}

#[tokio::test]
async fn descendants_die_when_latchd_is_killed() {
    let cluster = Cluster::lone().await;
    let family = Family::start(&cluster, &["lock", "/l", EXPIRES]).await;
    family.holder.signal(Signal::KILL);
    family.assert_dead_when_the_lock_passes_on(&cluster).await;
}

#[tokio::test]
async fn descendants_die_when_latchd_is_frozen_with_its_whole_group() {
    let cluster = Cluster::lone().await;
    let family = Family::start(&cluster, &["elect", "/l", "--id", "me", EXPIRES]).await;
    let supervisor = parent_of(family.pids[0]);
    until(async || rustix::process::getpgid(Some(supervisor)) == Ok(supervisor)).await;
    kill_process_group(family.holder.pid(), Signal::STOP).unwrap();
    family.assert_dead_when_the_lock_passes_on(&cluster).await;
    family.holder.signal(Signal::CONT);
    family.holder.exit().await.failure(76, "lost");
}

#[tokio::test]
async fn descendants_die_when_the_supervisor_is_killed() {
    let cluster = Cluster::lone().await;
    let family = Family::start(&cluster, &["lock", "/l"]).await;
    kill_process(parent_of(family.pids[0]), Signal::KILL).unwrap();
    family.assert_dead_when_the_lock_passes_on(&cluster).await;
    family.holder.exit().await.failure(1, "supervisor");
}

#[tokio::test]
async fn descendants_die_when_latchd_and_the_supervisor_are_killed_together() {
    let cluster = Cluster::lone().await;
    for (path, kill) in [("/alone", kill_process as fn(_, _) -> _), ("/with-its-group", kill_process_group)] {
        let family = Family::start(&cluster, &["lock", path]).await;
        let supervisor = parent_of(family.pids[0]);
        until(async || rustix::process::getpgid(Some(supervisor)) == Ok(supervisor)).await;
        // Frozen first, so that it cannot act on the other's death.
        kill_process(supervisor, Signal::STOP).unwrap();
        kill_process(family.holder.pid(), Signal::STOP).unwrap();
        kill(family.holder.pid(), Signal::KILL).unwrap();
        _ = kill_process(supervisor, Signal::KILL);
        // Each has the holder's stdout or stderr open for as long as it lives, but for the orphan.
        let orphan = procfs::process::Process::new(family.pids[2]);
        family.holder.exit().await;
        until(async || !orphan.as_ref().is_ok_and(|orphan| orphan.is_alive())).await;
    }
}

#[tokio::test]
async fn descendants_die_when_latchd_is_cut_off() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let family = Family::start(
        &cluster,
        &["lock", "/l", "--server", proxy.address(), "--only-given-servers", EXPIRES],
    )
    .await;
    proxy.set(Flow::Stalled);
    family.assert_dead_when_the_lock_passes_on(&cluster).await;
    family.holder.exit().await.failure(76, "lost");
}

#[tokio::test]
async fn descendants_die_when_the_holds_node_is_deleted() {
    let cluster = Cluster::lone().await;
    for (hold, node) in
        [(&["lock", "/l"][..], "/l"), (&["service", "register", "api", "a:1"], "/services/api")]
    {
        let family = Family::start(&cluster, hold).await;
        cluster.run(&["delete", "--recursive", node]).await.success();
        until(async || family.alive() == 0).await;
        family.holder.exit().await.failure(76, "lost");
    }
}

#[tokio::test]
async fn a_service_runs_on_through_an_expiry_and_dies_if_latchd_is_frozen() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let service = cluster.client().await.service("api");
    let instances = async || service.instances().await.unwrap().len();
    let register =
        ["service", "register", "api", "a:1", "--server", proxy.address(), "--only-given-servers", EXPIRES];
    let family = Family::start(&cluster, &register).await;

    proxy.set(Flow::Cut);
    until(async || instances().await == 0).await;
    proxy.set(Flow::Open);
    until(async || instances().await == 1).await;
    assert_eq!(family.alive(), 3);

    family.holder.signal(Signal::STOP);
    until(async || instances().await == 0).await;
    assert_eq!(family.alive(), 0);
}

fn parent_of(pid: i32) -> Pid {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap();
    Pid::from_raw(parent.trim().parse().unwrap()).unwrap()
}
