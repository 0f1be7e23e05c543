//! A value given as an argument, in a file or on stdin.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use latchd_client::Fence;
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

/// The hold that guards a write.
#[derive(Args)]
pub struct Guarded {
    /// Write only while this hold lasts; a command under `lock` or `elect` has it in $LATCHD_FENCE
    #[arg(long, value_name = "PATH:TOKEN", value_parser = parse_fence)]
    pub fence: Option<Fence>,
}

fn parse_fence(text: &str) -> Result<Fence> {
    let (path, token) = text.rsplit_once(':').context("a fence is PATH:TOKEN")?;
    Ok(Fence { path: path.to_owned(), token: token.parse().context("the token is not a number")? })
}

/// Applies an option of a request if its flag was given.
pub trait Optional: Sized {
    fn given<T>(self, flag: Option<T>, apply: impl FnOnce(Self, T) -> Self) -> Self {
        match flag {
            Some(value) => apply(self, value),
            None => self,
        }
    }

    fn when(self, flag: bool, apply: impl FnOnce(Self) -> Self) -> Self {
        if flag { apply(self) } else { self }
    }
}

impl<T> Optional for T {}

pub fn parse_pair(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).context("expected KEY=VALUE")
}
