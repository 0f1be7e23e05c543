//! `latchd verify`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use latchd_replica::Summary;
use latchd_replica::storage::{OsDisk, verify};
use serde_json::json;

use crate::admin::restore::read_backup;
use crate::io::output::{Output, timestamp};

/// Check a backup, or a stopped member's directory, and change nothing
#[derive(Args)]
pub struct Verify {
    #[arg(value_name = "FILE|DIR")]
    path: PathBuf,
    /// The member's dataLogDir, if it has one
    #[arg(long, value_name = "DIR")]
    data_log_dir: Option<PathBuf>,
}

impl Verify {
    pub fn run(self, output: &Output) -> Result<()> {
        if self.path.is_dir() {
            let report =
                verify(Arc::new(OsDisk), &self.path, self.data_log_dir.as_ref().unwrap_or(&self.path))?;
            return output.lines(report.to_string().lines(), serde_json::to_value(&report)?);
        }
        ensure!(self.data_log_dir.is_none(), "{} is not a directory", self.path.display());
        let Summary { zxid, znodes, taken_ms, .. } = read_backup(&self.path)?.summary;
        let zxid = zxid.0;
        let taken = timestamp(taken_ms);
        output.line(
            format!("a backup of {znodes} znodes, up to zxid {zxid:#x}, taken {taken}: no damage found"),
            json!({ "znodes": znodes, "zxid": zxid.to_string(), "taken": taken }),
        )
    }
}
