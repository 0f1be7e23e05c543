//! `latchd backup`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::io::output::Output;
use crate::io::replacement::Replacement;
use crate::options::connection::Connection;
use crate::process::signals::Signals;

/// Save the whole tree of a running cluster to a file
#[derive(Args)]
pub struct Backup {
    /// It is replaced only by a whole backup, which only its owner can read
    file: PathBuf,
    /// Read a stopped member's data directory instead, as when a quorum is lost for good
    #[arg(long, value_name = "DIR")]
    from_dir: Option<PathBuf>,
    /// That member's dataLogDir, if it has one
    #[arg(long, value_name = "DIR", requires = "from_dir")]
    from_log_dir: Option<PathBuf>,
}

impl Backup {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        // Ending by an error rather than by the signal removes the partial file.
        Signals::listen()?.interrupt(self.save(connection, output)).await?
    }

    async fn save(&self, connection: &Connection, output: &Output) -> Result<()> {
        let cannot_write = || format!("cannot write {}", self.file.display());
        let mut partial = Replacement::begin(&self.file, 0o600).with_context(cannot_write)?;

        let progress =
            ProgressBar::new(0).with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} znodes")?);
        let (znodes, zxid) = if let Some(data_dir) = &self.from_dir {
            let log_dir = self.from_log_dir.as_ref().unwrap_or(data_dir);
            let backup = latchd_replica::Backup::of_stopped_member(data_dir, log_dir).await?;
            progress.set_length(backup.summary.znodes);
            backup.write(&mut partial.fresh, || progress.inc(1)).with_context(cannot_write)?;
            (backup.summary.znodes, backup.summary.zxid.0)
        } else {
            let mut backup = connection.admin_builder().await?.cluster()?.backup().await?;
            let mut znodes = 0;
            let mut zxid = 0;
            while let Some(chunk) = backup.next().await? {
                partial.fresh.write_all(&chunk.data).with_context(cannot_write)?;
                znodes = znodes.max(chunk.znodes);
                zxid = zxid.max(chunk.zxid);
                progress.set_length(chunk.total_znodes);
                progress.set_position(znodes);
            }
            (znodes, zxid)
        };
        progress.finish_and_clear();

        let bytes = partial.fresh.as_file().metadata()?.len();
        partial.commit().with_context(cannot_write)?;
        let file = self.file.to_string_lossy();
        output.line(
            format!("saved {znodes} znodes, up to zxid {zxid:#x}, to {file} ({bytes} bytes)"),
            json!({ "file": file, "znodes": znodes, "zxid": zxid.to_string(), "bytes": bytes }),
        )
    }
}
