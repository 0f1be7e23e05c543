//! What can be typed in the shell.

use clap::{Parser, Subcommand, ValueEnum};

use crate::tree;

#[derive(Parser)]
#[command(multicall = true, help_template = "{subcommands}\n")]
pub(super) struct Line {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    #[command(flatten)]
    Tree(tree::Command),
    /// Delete a node and everything below, in parts if that is very much
    Deleteall { path: String },
    /// Log in, for the commands that follow
    Addauth {
        scheme: Scheme,
        #[arg(value_name = "USER:PASSWORD")]
        login: String,
    },
    /// List the lines that were typed
    History,
    /// End the session, and so its ephemeral nodes
    #[command(visible_alias = "exit")]
    Quit,
}

#[derive(Clone, ValueEnum)]
pub(super) enum Scheme {
    Digest,
}
