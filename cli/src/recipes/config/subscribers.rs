//! `latchd config subscribers`, and the flags of the commands that make a revision.

use anyhow::{Result, bail, ensure};
use clap::Args;
use latchd_client::{Config, Rollout, Subscriber};
use serde_json::json;

use crate::io::exit;
use crate::io::output::Output;

#[derive(Args)]
pub struct Release {
    /// Says why; it is kept with the revision
    #[arg(long, short, default_value = "", hide_default_value = true, value_name = "TEXT")]
    pub message: String,
    /// Wait up to this long, and succeed only if every live subscriber has applied the value
    #[arg(long, value_name = "TIME")]
    wait: Option<humantime::Duration>,
}

impl Release {
    /// Prints the new revision, and then waits if that was asked for.
    pub async fn published(&self, config: &Config, revision: i32, output: &Output) -> Result<()> {
        output.line(revision, json!({ "revision": revision }))?;
        let Some(wait) = self.wait else { return Ok(()) };
        report(config.wait_applied(revision, *wait).await?, &format!("revision {revision}"))
    }

    pub async fn wait_for_gray(&self, config: &Config, value: &[u8]) -> Result<()> {
        let Some(wait) = self.wait else { return Ok(()) };
        report(config.wait_gray_applied(*wait).await?, "the gray release")?;
        // The wait was for whichever release was under way when it began.
        let is_ours = config.gray().await?.is_some_and(|(gray, _)| gray.value == value);
        ensure!(is_ours, "someone has ended or replaced the gray release");
        Ok(())
    }
}

fn report(rollout: Rollout, what: &str) -> Result<()> {
    let Rollout { complete, applied, remaining, subscribers, unanswered } = rollout;
    let count = format!("{applied} of {} subscribers applied {what}", applied + remaining);
    if complete {
        exit::note(&count);
        return Ok(());
    }
    for subscriber in &subscribers {
        let Subscriber { id, address, member, .. } = subscriber;
        exit::note(&format!("{id} at {address}, on member {member}: {}", state(subscriber)));
    }
    if let unnamed @ 1.. = (remaining as usize).saturating_sub(subscribers.len()) {
        exit::note(&format!("and {unnamed} more: see `latchd config subscribers`"));
    }
    for member in &unanswered {
        exit::note(&format!(
            "member {member} did not answer for its subscribers: it is down, or only just back"
        ));
    }
    bail!("{count}{}", if unanswered.is_empty() { "" } else { ", and there may be others" })
}

fn state(subscriber: &Subscriber) -> String {
    let answer = match subscriber {
        Subscriber { applied: true, .. } => "applied".to_owned(),
        Subscriber { rejection, .. } if !rejection.is_empty() => format!("rejected: {rejection}"),
        _ => "not acknowledged".to_owned(),
    };
    if subscriber.disconnected { format!("disconnected, {answer}") } else { answer }
}

pub async fn list(config: &Config, output: &Output) -> Result<()> {
    let mut all = Vec::new();
    let mut is_whole = true;
    for (member, found) in config.subscribers().await? {
        is_whole &= found.is_ok();
        let found = found.inspect_err(|error| exit::note(&format!("member {member}: {error}")));
        all.extend(found.into_iter().flatten());
    }
    all.sort_by(|a, b| a.id.cmp(&b.id));
    let header = ["ID", "REVISION", "APPLIED", "FROM", "MEMBER", "LABELS", "STATE"];
    output.table(&header, all.iter().map(to_row), all.iter().map(to_json).collect())?;
    ensure!(is_whole, "the list lacks the subscribers of those members");
    Ok(())
}

fn to_row(subscriber: &Subscriber) -> Vec<String> {
    let Subscriber { id, labels, address, revision, gray, last_applied, member, .. } = subscriber;
    let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    vec![
        id.clone(),
        format!("{revision}{}", if *gray { " (gray)" } else { "" }),
        if *last_applied == 0 { "-".to_owned() } else { last_applied.to_string() },
        address.clone(),
        member.to_string(),
        labels.join(","),
        state(subscriber),
    ]
}

fn to_json(subscriber: &Subscriber) -> serde_json::Value {
    let Subscriber {
        id,
        labels,
        address,
        revision,
        gray,
        applied,
        rejection,
        last_applied,
        member,
        disconnected,
    } = subscriber;
    json!({
        "id": id, "labels": labels, "address": address, "revision": revision, "gray": gray, "member": member,
        "applied": applied, "rejection": Some(rejection).filter(|why| !why.is_empty()),
        "last_applied": last_applied, "disconnected": disconnected,
    })
}
