//! `latchd backup`

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::connection::Connection;
use crate::output::Output;
use crate::signals::Signals;

/// Save the whole tree of a running cluster to a file
#[derive(Args)]
pub struct Backup {
    /// It is replaced only by a whole backup, which only its owner can read
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        // Ending by an error rather than by the signal removes the partial file.
        Signals::listen()?.interrupt(self.save(connection, output)).await?
    }

    async fn save(&self, connection: &Connection, output: &Output) -> Result<()> {
        let cannot_write = || format!("cannot write {}", self.file.display());
        let is_replaceable = fs::metadata(&self.file).map_or(true, |existing| existing.is_file());
        ensure!(is_replaceable, "{} is not a regular file", self.file.display());
        let folder = self.file.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let mut partial =
            tempfile::NamedTempFile::with_prefix_in(".latchd-backup-", folder).with_context(cannot_write)?;

        let mut backup = connection.builder()?.cluster()?.backup().await?;
        let progress =
            ProgressBar::new(0).with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} znodes")?);
        let (mut bytes, mut znodes, mut zxid) = (0, 0, 0);
        while let Some(chunk) = backup.next().await? {
            partial.write_all(&chunk.data).with_context(cannot_write)?;
            (bytes, znodes, zxid) =
                (bytes + chunk.data.len(), znodes.max(chunk.znodes), zxid.max(chunk.zxid));
            progress.set_length(chunk.total_znodes);
            progress.set_position(znodes);
        }
        progress.finish_and_clear();

        partial.as_file().sync_all().with_context(cannot_write)?;
        partial.persist(&self.file).map_err(|failed| failed.error).with_context(cannot_write)?;
        File::open(folder).and_then(|folder| folder.sync_all()).with_context(cannot_write)?;
        let file = self.file.to_string_lossy();
        output.line(
            format!("saved {znodes} znodes, up to zxid {zxid:#x}, to {file} ({bytes} bytes)"),
            json!({ "file": file, "znodes": znodes, "zxid": zxid, "bytes": bytes }),
        )
    }
}
