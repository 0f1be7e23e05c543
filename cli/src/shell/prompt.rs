//! Lines from a terminal, with editing and history, or from a script.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use latchd_client::Client;
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor, ExternalPrinter};
use tokio::task::spawn_blocking;

use super::completion::Completion;
use crate::io::output;

pub struct Prompt {
    editor: Arc<Mutex<Editor<Completion, FileHistory>>>,
    /// Prints above the line that is being typed.
    printer: Option<Box<dyn ExternalPrinter>>,
    history_file: Option<PathBuf>,
    pub is_interactive: bool,
}

impl Prompt {
    pub fn new(client: Client) -> Result<Self> {
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(1000)?.build();
        let mut editor = Editor::with_config(config)?;
        editor.set_helper(Some(Completion::new(client)));
        let is_interactive = io::stdin().is_terminal();
        let home = std::env::home_dir().filter(|_| is_interactive);
        let history_file = home.map(|home| home.join(".latchd_history"));
        if let Some(file) = &history_file {
            // There is none on the first run.
            drop(editor.load_history(file));
        }
        let printer = editor.create_external_printer().ok().map(|printer| Box::new(printer) as _);
        Ok(Self { editor: Arc::new(Mutex::new(editor)), printer, history_file, is_interactive })
    }

    /// None at the end of the input.
    pub fn read(&self) -> impl Future<Output = Result<Option<String>>> + use<> {
        let editor = self.editor.clone();
        let file = self.history_file.clone();
        let prompt = if self.is_interactive { "latchd> " } else { "" };
        let reading = spawn_blocking(move || {
            let mut editor = editor.lock();
            let line = match editor.readline(prompt) {
                Ok(line) => line.trim_start_matches('\u{feff}').trim().to_owned(),
                Err(ReadlineError::Interrupted) => String::new(),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            };
            // A login's password stays out of the history.
            if !line.contains("addauth")
                && editor.add_history_entry(&line)?
                && let Some(file) = file
            {
                // A home that cannot be written must not stop the shell.
                drop(editor.append_history(&file));
            }
            Ok(Some(line))
        });
        async { reading.await? }
    }

    pub fn interject(&mut self, text: String) -> Result<()> {
        match &mut self.printer {
            Some(printer) => Ok(printer.print(text)?),
            None => output::write(text.as_bytes()),
        }
    }

    pub fn complete_with(&self, client: Client) {
        self.editor.lock().set_helper(Some(Completion::new(client)));
    }

    pub fn history(&self) -> Vec<String> {
        self.editor.lock().history().iter().cloned().collect()
    }
}
