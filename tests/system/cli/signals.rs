//! A command under a hold gets each signal once, and time to clean up.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::harness::{Cluster, Process};

/// Says "term" for each SIGTERM, and ends once it has read a line after the first.
const PROGRAM: &str = r#"trap 'echo term; had=1' TERM; echo ready
    until read line && [ -n "$had" ]; do :; done; echo cleaned up"#;

/// The process, and all below it, from the top down.
fn family(top: Pid) -> Vec<Pid> {
    let all = procfs::process::all_processes().unwrap().flatten().filter_map(|process| process.stat().ok());
    let children: Vec<_> =
        all.filter(|stat| stat.ppid == top.as_raw_pid()).filter_map(|stat| Pid::from_raw(stat.pid)).collect();
    [top].into_iter().chain(children.into_iter().flat_map(family)).collect()
}

#[tokio::test]
async fn a_program_behind_a_script_gets_a_signal_and_keeps_the_lock_while_it_cleans_up() {
    let node = Cluster::lone().await;
    let lock = node.client().await.lock("/l");
    let senders: [fn(&Process); 3] = [
        |holder| holder.signal(Signal::TERM),
        |holder| kill_process_group(holder.pid(), Signal::TERM).unwrap(),
        |holder| family(holder.pid()).into_iter().for_each(|pid| _ = kill_process(pid, Signal::TERM)),
    ];
    for send in senders {
        let mut holder =
            node.spawn(&["lock", "/l", "--", "sh", "-c", "sh -c \"$0\"; echo not reached", PROGRAM]);
        assert_eq!(holder.line().await, "ready");
        send(&holder);
        assert_eq!(holder.line().await, "term");
        assert!(lock.try_acquire().await.unwrap().is_none());
        holder.write("\n").await;
        let finished = holder.exit().await;
        assert_eq!(finished.status, Some(143));
        assert!(finished.stdout.ends_with(b"cleaned up\n"), "{finished:?}");
    }
}

#[tokio::test]
async fn a_signal_to_the_whole_group_reaches_the_command_once() {
    let node = Cluster::lone().await;
    let script = format!("trap 'echo usr1' USR1; {PROGRAM}");
    let mut holder = node.spawn(&["lock", "/l", "--", "sh", "-c", &script]);
    assert_eq!(holder.line().await, "ready");
    kill_process_group(holder.pid(), Signal::TERM).unwrap();
    assert_eq!(holder.line().await, "term");
    // Signals are passed on in order, so a second SIGTERM would come before this one.
    holder.signal(Signal::USR1);
    assert_eq!(holder.line().await, "usr1");
    holder.write("\n").await;
    assert_eq!(holder.exit().await.success(), "cleaned up\n");
}

#[tokio::test]
async fn a_shorter_session_timeout_than_was_asked_for_is_told() {
    let node = Cluster::lone().await;
    let lock = async |timeout| node.run(&["lock", "/l", "--session-timeout", timeout, "--", "true"]).await;
    lock("2m").await.failure(0, "the session timeout is 40s, not 2m");
    assert!(node.members[0].log().contains("asked for a session timeout of 120s, and gets 40s"));
    assert_eq!(lock("30s").await.stderr, "");
}
