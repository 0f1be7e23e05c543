//! Keeps users' text from acting on a terminal.

use serde_json::Value;

/// Whether a terminal would act on it, or reorder the text round it, rather than show it.
fn is_active(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, encode: fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) { escaped += &encode(character) } else { escaped.push(character) }
    }
    escaped
}

pub fn printable(text: &str) -> String {
    escape(text, |character| character.escape_default().to_string())
}

pub fn json_line(json: &Value) -> String {
    escape(&json.to_string(), |character| format!("\\u{:04x}", u32::from(character))) + "\n"
}
