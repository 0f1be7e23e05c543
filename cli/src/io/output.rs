//! Results on stdout: text for people, exact bytes for pipes, or a line of JSON each.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use comfy_table::{Table, presets};
use serde_json::Value;
use signal_hook::consts::SIGPIPE;

use crate::io::escape::{json_line, printable};
use crate::io::exit::Exit;

#[derive(Args)]
pub struct Output {
    /// Print each result as a line of JSON
    #[arg(long, global = true)]
    json: bool,
    #[arg(skip)]
    in_lines: bool,
}

impl Output {
    /// For where more follows a value, which must then be lines of text even in a pipe.
    pub fn in_lines(&self) -> Self {
        Self { in_lines: true, ..*self }
    }

    /// A result of one line.
    pub fn line(&self, text: impl Display, json: Value) -> Result<()> {
        self.lines([text], json)
    }

    /// A result of any number of lines. Nothing in one can start another.
    pub fn lines(&self, lines: impl IntoIterator<Item: Display>, json: Value) -> Result<()> {
        write(self.render(lines, json).as_bytes())
    }

    pub fn render(&self, lines: impl IntoIterator<Item: Display>, json: Value) -> String {
        let text = || lines.into_iter().map(|line| printable(&line.to_string()) + "\n").collect::<String>();
        if self.json { json_line(&json) } else { text() }
    }

    /// A result that only a program has a use for.
    pub fn done(&self, json: Value) -> Result<()> {
        self.lines([""; 0], json)
    }

    pub fn table(
        &self,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
        json: Value,
    ) -> Result<()> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header);
        table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| printable(&cell))));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        self.lines(table.trim_fmt().lines(), json)
    }

    /// A stored value: exact in a pipe or a file, and harmless on a terminal.
    pub fn value(&self, value: &[u8], json: Value) -> Result<()> {
        if self.json || self.in_lines || io::stdout().is_terminal() {
            self.lines(String::from_utf8_lossy(value).lines(), json)
        } else {
            write(value)
        }
    }

    /// One of a series of values, each of which ends with a newline.
    pub fn value_line(&self, value: &[u8], json: Value) -> Result<()> {
        let newline: &[u8] = if value.ends_with(b"\n") { b"" } else { b"\n" };
        self.value(&[value, newline].concat(), json)
    }
}

pub fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Exit::by_signal(SIGPIPE).into()),
        result => Ok(result?),
    }
}

/// Adds bytes to an object: as `key` if they are text or null, and as `key_base64` otherwise.
pub fn with_bytes(mut object: Value, key: &str, bytes: Option<&[u8]>) -> Value {
    match bytes.map(str::from_utf8).transpose() {
        Ok(text) => object[key] = text.into(),
        Err(_) => object[format!("{key}_base64")] = BASE64_STANDARD.encode(bytes.unwrap_or_default()).into(),
    }
    object
}

/// Milliseconds since 1970, in UTC.
pub fn timestamp(milliseconds: i64) -> String {
    jiff::Timestamp::from_millisecond(milliseconds)
        .map_or(milliseconds.to_string(), |time| format!("{time:.3}"))
}
