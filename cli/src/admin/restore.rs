//! `latchd restore`

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use latchd_replica::{Backup, Summary};
use latchd_server::{ServeArgs, Settings};
use serde_json::json;

use crate::io::exit::note;
use crate::io::output::{Output, timestamp};

/// Start a new cluster from a backup. Stop every member of the old cluster first
///
/// Empty all their data directories, run this for ONE voter with the settings that `serve` gets, and start
/// them all. No old session lives on, no old member can join, and tokens go on above all that the old
/// cluster gave out.
///
/// If a quorum is lost for good and there is no backup, make one from a member that is left, with
/// `latchd backup FILE --from-dir DIR`.
#[derive(Args)]
pub struct Restore {
    /// What `latchd backup` wrote
    file: PathBuf,
    /// The longest lock delay that an old holder may have
    ///
    /// Without it, the cluster waits for the longest in use up to the backup, and a claim with a longer one
    /// waits for its own.
    #[arg(long, value_name = "TIME")]
    lock_delay: Option<humantime::Duration>,
    #[command(flatten)]
    settings: Box<ServeArgs>,
}

impl Restore {
    pub fn run(self, output: &Output) -> Result<()> {
        let settings = Settings::load(&self.settings)?;
        let (summary, cluster) = restore(&self.file, &settings, self.lock_delay.map(Into::into))?;
        let znodes = summary.znodes;
        let taken = timestamp(summary.taken_ms);
        let wait = summary.quarantine();
        let member = &settings.replica;
        note("the old cluster must be stopped first: while it runs, both can grant the same lock");
        if member.members.len() > 1 {
            note(&format!(
                "start member {} first, and then the others, each with an empty directory",
                member.id
            ));
        }
        note(&format!("the new cluster serves {wait:?} after it forms, once no old holder can be at work"));
        output.line(
            format!(
                "restored {znodes} znodes of {taken} to {}, as cluster {cluster}",
                member.data_dir.display()
            ),
            json!({
                "znodes": znodes, "taken": taken, "cluster_id": cluster,
                "wait_ms": wait.as_millis(),
            }),
        )
    }
}

/// Gives the backup's summary, and the new cluster's id.
pub fn restore(file: &Path, settings: &Settings, lock_delay: Option<Duration>) -> Result<(Summary, String)> {
    let mut backup = read_backup(file)?;
    if let Some(delay) = lock_delay {
        backup.set_longest_lock_delay(delay);
    }
    // Sessions that were opened after the backup may have had the longest timeout allowed.
    backup.summary.longest_timeout = backup.summary.longest_timeout.max(settings.longest_session_timeout());
    Ok((backup.summary, backup.restore(&settings.replica)?.to_string()))
}

/// Reads and checks a whole file, and shows the progress on a terminal.
pub fn read_backup(path: &Path) -> Result<Backup> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?;
    let progress = ProgressBar::new(file.metadata()?.len()).with_style(style);
    let backup = Backup::read(progress.wrap_read(file), &path.to_string_lossy());
    progress.finish_and_clear();
    Ok(backup?)
}
