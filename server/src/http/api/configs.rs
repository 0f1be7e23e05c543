//! Published configuration, its history, and what each revision changed.

use std::time::Duration;

use latchd_core::{Caller, Error, State, TreeView, Version};
use latchd_recipes::config;
use serde_json::{Value, json};
use similar::TextDiff;

use super::paging::{Place, Shown, VALUE_BYTES, page};
use crate::schema::name_of_format;

/// Past this, the differences are still right, but may not be the fewest.
const DIFF_TIME: Duration = Duration::from_millis(100);
const CONTEXT_LINES: usize = 3;

pub(super) fn show(state: &State, caller: &Caller, place: &Place) -> Result<Value, Error> {
    let tree = state.view(caller);
    let names = page(config::names(tree, "", &place.after)?);
    let name = Some(place.name.as_str()).filter(|name| !name.is_empty()).or(names["items"][0].as_str());
    let open = name.map(|name| open(tree, name, place.revision.map(Version))).transpose()?;
    Ok(json!({ "names": names, "open": open }))
}

fn open(tree: TreeView<'_>, name: &str, wanted: Option<Version>) -> Result<Value, Error> {
    let path = config::path(name)?;
    let history = config::history(tree, &path)?;
    let chosen = config::get(tree, &path, wanted)?;
    let value = Shown::new(&chosen.data, VALUE_BYTES);
    let before = history.iter().take_while(|revision| revision.zxid < chosen.zxid).last();
    let changes = before.map(|before| {
        let old = Shown::new(&before.data, VALUE_BYTES);
        json!({ "from": before.version, "hunks": hunks(&old.text, &value.text), "cut": old.cut || value.cut })
    });
    let revisions = history.iter().rev().map(|revision| {
        json!({
            "revision": revision.version, "time": revision.time, "bytes": revision.data.bytes().len(),
            "author": revision.note.author, "message": revision.note.message,
        })
    });
    let schema = tree.read(&path)?.schema().map(|(schema, _)| {
        let text = Shown::new(&schema.json_schema, VALUE_BYTES).text;
        json!({ "format": name_of_format(schema.format), "text": text })
    });
    Ok(json!({
        "schema": schema, "name": name, "revision": chosen.version, "value": value, "changes": changes,
        "history": revisions.collect::<Value>(),
    }))
}

/// Runs of lines, each line with its `+`, `-` or space.
fn hunks(old: &str, new: &str) -> Vec<Vec<(String, String)>> {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    let hunks = diff.grouped_ops(CONTEXT_LINES).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|op| diff.iter_changes(op));
        changes.map(|change| (change.tag().to_string(), change.value().to_owned())).collect()
    });
    hunks.collect()
}
