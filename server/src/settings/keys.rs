//! The keys of zoo.cfg as text. Reading a key takes it, so that what is left over is unknown.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use java_properties::{LineContent, PropertiesIter};

use super::error::SettingsError;

/// One setting, and where it was given. It displays as its name and origin, never its value.
pub(super) struct Entry {
    pub key: String,
    pub value: String,
    origin: String,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.key.escape_debug(), self.origin)
    }
}

impl Entry {
    pub fn invalid(&self, expected: &'static str) -> SettingsError {
        SettingsError::Invalid { setting: self.to_string(), value: self.value.clone(), expected }
    }

    pub fn parse<T: FromStr>(&self, expected: &'static str) -> Result<T, SettingsError> {
        self.value.parse().map_err(|_| self.invalid(expected))
    }

    pub fn switch(&self) -> Result<bool, SettingsError> {
        match self.value.to_ascii_lowercase().as_str() {
            "true" | "yes" => Ok(true),
            "false" | "no" => Ok(false),
            _ => Err(self.invalid("true or false")),
        }
    }

    pub fn list(&self) -> impl Iterator<Item = &str> {
        self.value.split(',').map(str::trim).filter(|item| !item.is_empty())
    }
}

#[derive(Default)]
pub(super) struct Keys(BTreeMap<String, Entry>);

impl Keys {
    /// Adds the keys of a file in Java's properties format.
    pub fn read_file(&mut self, path: &Path) -> Result<(), SettingsError> {
        let syntax = |line, problem| SettingsError::Syntax { path: path.to_owned(), line, problem };
        let text = read_text(path)?;
        let text: Vec<_> = text.lines().map(without_comment).collect();
        for line in PropertiesIter::new_with_encoding(text.join("\n").as_bytes(), encoding_rs::UTF_8) {
            let line =
                line.map_err(|error| syntax(error.line_number().unwrap_or(0), "malformed \\u escape"))?;
            let LineContent::KVPair(key, value) = line.content() else { continue };
            if [key, value].iter().any(|text| text.contains([char::REPLACEMENT_CHARACTER, '\0'])) {
                return Err(syntax(line.line_number(), "this is not UTF-8; save the file as UTF-8"));
            }
            self.set(key, value, &format!("{}, line {}", path.display(), line.line_number()));
        }
        Ok(())
    }

    /// ZooKeeper turns the file's keys into `zookeeper.*` properties, so people write both forms.
    pub fn set(&mut self, key: &str, value: &str, origin: &str) {
        let key = key.trim();
        let key = key.strip_prefix("zookeeper.").unwrap_or(key).to_owned();
        self.0.insert(key.clone(), Entry { key, value: value.trim().to_owned(), origin: origin.to_owned() });
    }

    pub fn take(&mut self, key: &str) -> Option<Entry> {
        self.0.remove(key)
    }

    pub fn take_prefixed(&mut self, prefix: &str) -> Vec<Entry> {
        self.0.extract_if(.., |key, _| key.starts_with(prefix)).map(|(_, entry)| entry).collect()
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>, SettingsError> {
        match self.take(key) {
            Some(entry) if entry.value.is_empty() => Err(entry.invalid("a value")),
            entry => Ok(entry.map(|entry| entry.value)),
        }
    }

    pub fn parse<T: FromStr>(
        &mut self,
        key: &str,
        expected: &'static str,
    ) -> Result<Option<T>, SettingsError> {
        self.take(key).map(|entry| entry.parse(expected)).transpose()
    }

    pub fn switch(&mut self, key: &str) -> Result<Option<bool>, SettingsError> {
        self.take(key).map(|entry| entry.switch()).transpose()
    }

    /// Milliseconds, as ZooKeeper counts, or a time with a unit. `-1` asks for the default.
    pub fn duration(&mut self, key: &str) -> Result<Option<Duration>, SettingsError> {
        const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);
        let Some(entry) = self.take(key).filter(|entry| entry.value != "-1") else { return Ok(None) };
        let millis = entry.value.parse().map(Duration::from_millis);
        match millis.or_else(|_| humantime::parse_duration(&entry.value)) {
            Ok(time) if time.as_millis() > 0 && time <= LONGEST => Ok(Some(time)),
            _ => Err(entry.invalid("a number of milliseconds above 0, or a time such as 10s, below 24 days")),
        }
    }

    /// The value of `key`, or the contents of the file that `<key>Path` names.
    pub fn secret(&mut self, key: &str) -> Result<Option<String>, SettingsError> {
        let (entry, secret) = match (self.take(key), self.take(&format!("{key}Path"))) {
            (_, Some(file)) => {
                let secret = read_text(Path::new(&file.value))?.trim().to_owned();
                (file, secret)
            }
            (Some(mut entry), None) => {
                let secret = std::mem::take(&mut entry.value);
                (entry, secret)
            }
            (None, None) => return Ok(None),
        };
        // Key stores may have no password; latchd's own secrets would then protect nothing.
        if secret.is_empty() && key.starts_with("latchd.") {
            return Err(SettingsError::refused(entry, "the secret is empty"));
        }
        Ok(Some(secret))
    }

    pub fn into_rest(self) -> impl Iterator<Item = Entry> {
        self.0.into_values()
    }
}

/// UTF-8, unless a byte-order mark says otherwise. Every kind of line end becomes `\n`.
pub(super) fn read_text(path: &Path) -> Result<String, SettingsError> {
    let bytes =
        std::fs::read(path).map_err(|cause| SettingsError::Unreadable { path: path.to_owned(), cause })?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A `#` begins a comment at the start of a line or after white space.
pub(super) fn without_comment(line: &str) -> String {
    let begins_comment = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let end = line.match_indices('#').map(|(at, _)| at).find(begins_comment).unwrap_or(line.len());
    line[..end].trim().to_owned()
}
