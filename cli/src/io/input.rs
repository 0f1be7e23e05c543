//! A value given as an argument, in a file or on stdin.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use latchd_proto::MAX_REQUEST_BYTES;

#[derive(Args)]
#[group(id = "source", multiple = false)]
pub struct Value {
    /// The value
    #[arg(allow_negative_numbers = true)]
    value: Option<OsString>,
    /// Take the value from this file, or from stdin for -
    #[arg(long, short)]
    file: Option<PathBuf>,
}

impl Value {
    pub fn read(self) -> Result<Vec<u8>> {
        let Some(file) = self.file else { return Ok(self.value.unwrap_or_default().into_vec()) };
        let value = read_bounded(&file).with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(
            value.len() <= MAX_REQUEST_BYTES,
            "{} is too large: the limit of a value is 1 MiB",
            file.display()
        );
        Ok(value)
    }
}

/// `-` is stdin.
pub fn open(file: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) })
}

fn read_bounded(file: &Path) -> io::Result<Vec<u8>> {
    let mut value = Vec::new();
    open(file)?.take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut value)?;
    Ok(value)
}
