//! Namespaces of a test's own, in which it may mount and build networks and leave the machine as it was.

use std::process::Command;
use std::{env, thread};

const INSIDE: &str = "LATCHD_TEST_SANDBOX";

/// Runs the calling test again, as root of new user, network, mount and process namespaces, and there
/// awaits `test`. Whatever it starts ends with it.
pub async fn in_sandbox(test: impl Future<Output = ()>) {
    if env::var_os(INSIDE).is_some() {
        shell("ip link set lo up");
        return test.await;
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]);
    unshare.arg(env::current_exe().unwrap()).arg(thread::current().name().unwrap());
    unshare.args(["--exact", "--include-ignored", "--nocapture"]).env(INSIDE, "1");
    assert!(unshare.status().expect("cannot run unshare").success(), "it failed in its sandbox");
}

/// Runs commands that must succeed. Only for use in a sandbox.
#[track_caller]
pub fn shell(script: &str) {
    assert!(env::var_os(INSIDE).is_some(), "not in a sandbox");
    let mut shell = Command::new("sh");
    shell.env("PATH", env::var("PATH").unwrap() + ":/usr/sbin:/sbin");
    assert!(shell.args(["-ec", script]).status().unwrap().success(), "{script}");
}
