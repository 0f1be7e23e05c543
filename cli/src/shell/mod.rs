//! `latchd shell`: the tree's commands in one session, with zkCli's spellings.

mod completion;
mod grammar;
mod prompt;

use anyhow::{Context, Result};
use clap::Parser;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use latchd_client::{Builder, Client};

use self::grammar::{Command, Line, Scheme};
use self::prompt::Prompt;
use crate::io::exit::{self, Exit};
use crate::io::output::Output;
use crate::options::connection::Connection;
use crate::tree::{self, NextChange};

struct Shell {
    builder: Builder,
    client: Client,
    /// A login needs a new session. The earlier ones stay, with their ephemeral nodes and watches.
    earlier: Vec<Client>,
    watches: FuturesUnordered<NextChange>,
    prompt: Prompt,
    output: Output,
    has_quit: bool,
}

pub async fn run(connection: &Connection, output: &Output) -> Result<()> {
    let builder = connection.builder()?;
    let client = connection.connect(builder.clone()).await?;
    let mut shell = Shell {
        builder,
        prompt: Prompt::new(client.clone())?,
        client,
        earlier: Vec::new(),
        watches: FuturesUnordered::new(),
        output: output.in_lines(),
        has_quit: false,
    };
    let result = shell.converse().await;
    for client in shell.earlier.iter().chain([&shell.client]) {
        connection.close(client).await;
    }
    result
}

impl Shell {
    /// A script goes on after a failure, as in zkCli, and fails at its end.
    async fn converse(&mut self) -> Result<()> {
        let mut has_failed = false;
        while !self.has_quit
            && let Some(line) = self.next_line().await?
        {
            let is_interactive = self.prompt.is_interactive;
            let result = tokio::select! {
                result = self.obey(&line) => result,
                _ = async { tokio::signal::ctrl_c().await }, if is_interactive => Ok(()),
            };
            match result {
                Err(error) if error.is::<Exit>() => return Err(error),
                Err(error) => {
                    _ = exit::report(error);
                    has_failed |= !is_interactive;
                }
                Ok(()) => {}
            }
        }
        if has_failed { Err(Exit::quietly(exit::FAILED).into()) } else { Ok(()) }
    }

    /// Reports what the watches see meanwhile.
    async fn next_line(&mut self) -> Result<Option<String>> {
        let mut line = std::pin::pin!(self.prompt.read());
        loop {
            tokio::select! {
                biased;
                Some(change) = self.watches.next() => match change {
                    Ok(event) => {
                        let (text, json) = tree::describe(&event);
                        self.prompt.interject(self.output.render([text], json))?;
                    }
                    Err(error) => exit::note(&format!("a watch has ended: {error}")),
                },
                line = &mut line => return line,
            }
        }
    }

    async fn obey(&mut self, line: &str) -> Result<()> {
        let words = shlex::split(line).context("a quote is not closed")?;
        if words.is_empty() {
            return Ok(());
        }
        let command = match Line::try_parse_from(words) {
            Ok(line) => line.command,
            Err(help) if !help.use_stderr() => return Ok(help.print()?),
            Err(mistake) => {
                // Without a message, since clap has printed its own.
                mistake.print()?;
                anyhow::bail!("");
            }
        };
        match command {
            Command::Tree(command) => self.watches.extend(command.run(&self.client, &self.output).await?),
            Command::Deleteall { path } => self.client.delete_in_parts(&path).await?,
            Command::Addauth { scheme: Scheme::Digest, login } => {
                let (user, password) = login.split_once(':').context("a login is USER:PASSWORD")?;
                let builder = self.builder.clone().digest(user, password);
                let client = builder.clone().connect().await?;
                self.prompt.complete_with(client.clone());
                self.earlier.push(std::mem::replace(&mut self.client, client));
                self.builder = builder;
            }
            Command::History => {
                let lines = self.prompt.history();
                self.output.lines(&lines, serde_json::json!(lines))?;
            }
            Command::Quit => self.has_quit = true,
        }
        Ok(())
    }
}
