//! What the Tab key offers: the commands, and the paths in the tree.

use std::time::Duration;

use clap::CommandFactory;
use latchd_client::Client;
use rustyline::completion::{Completer, Pair, Quote, escape, extract_word, unescape};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::io::escape::printable;

const ESCAPE: Option<char> = Some('\\');
/// The keyboard is dead while it waits.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Completion {
    client: Client,
    runtime: Handle,
}

impl Completion {
    pub fn new(client: Client) -> Self {
        Self { client, runtime: Handle::current() }
    }

    /// From one page, which starts at the prefix however many siblings come before it.
    async fn children_starting(&self, parent: &str, prefix: &str) -> latchd_client::Result<Vec<String>> {
        let page =
            self.client.list(if parent.is_empty() { "/" } else { parent }).after(prefix).local().await?;
        let mut names: Vec<_> = page.names.into_iter().take_while(|name| name.starts_with(prefix)).collect();
        if !prefix.is_empty() && matches!(self.client.exists(format!("{parent}/{prefix}")).await, Ok(Some(_)))
        {
            names.insert(0, prefix.to_owned());
        }
        Ok(names)
    }
}

fn needs_escape(character: char) -> bool {
    matches!(character, ' ' | '"' | '\'' | '\\')
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, word) = extract_word(line, cursor, ESCAPE, |character| character == ' ');
        let word = unescape(word, ESCAPE);
        let candidates = if line[..start].trim().is_empty() {
            let mut grammar = super::grammar::Line::command();
            grammar.build();
            let spellings = grammar.get_subcommands().flat_map(clap::Command::get_name_and_visible_aliases);
            let pair = |name: &str| Pair { display: name.to_owned(), replacement: format!("{name} ") };
            spellings.filter(|name| name.starts_with(&*word)).map(pair).collect()
        } else {
            let (parent, prefix) = word.rsplit_once('/').unwrap_or(("", &word));
            let names = self
                .runtime
                .block_on(async { timeout(PATIENCE, self.children_starting(parent, prefix)).await });
            let pair = |name: String| Pair {
                replacement: escape(format!("{parent}/{name}"), ESCAPE, needs_escape, Quote::None),
                display: printable(&name),
            };
            names.into_iter().flatten().flatten().map(pair).collect()
        };
        Ok((start, candidates))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
