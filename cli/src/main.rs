//! The `latchd` command: the server, and a command line for everything that it offers.
//!
//! A command parses, calls the client and prints. It holds no rule of the service, and never writes
//! anything but results to stdout.
//!
//! The commands are in `recipes`, `tree`, `shell`, `admin` and `bench`. They build on `process`, `options` and `io`.

mod admin;
mod bench;
mod io;
mod options;
mod process;
mod recipes;
mod shell;
mod tree;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::admin::{backup, cluster, export, import, restore, serve, verify};
use crate::io::output::Output;
use crate::io::{exit, output};
use crate::options::connection::{Access, Connection};
use crate::process::supervisor;
use crate::recipes::{barrier, config, counter, elect, group, lock, lock_admin, queue, service, template};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A distributed lock and recipe service
#[derive(Parser)]
#[command(name = "latchd", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Run a lone node, or a member of a cluster
    Serve(Box<latchd_server::ServeArgs>),
    Lock(lock::Lock),
    Elect(elect::Elect),
    Locks(lock_admin::Locks),
    /// Hold programs back, or have a group start and finish together
    #[command(subcommand)]
    Barrier(barrier::Command),
    /// Put and take the items of a queue
    #[command(subcommand)]
    Queue(queue::Command),
    /// Read, change and watch a counter
    #[command(subcommand)]
    Counter(counter::Command),
    Ids(counter::Ids),
    /// Join, list and watch a group
    #[command(subcommand)]
    Group(group::Command),
    /// Publish, read and watch config values
    #[command(subcommand)]
    Config(config::Command),
    /// Register, find and pick the instances of a service
    #[command(subcommand)]
    Service(service::Command),
    Template(template::Template),
    #[command(flatten)]
    Tree(tree::Command),
    /// Run the tree's commands in one session, with zkCli's spellings
    Shell,
    /// See and change the members of the cluster
    #[command(subcommand)]
    Cluster(cluster::Command),
    Backup(backup::Backup),
    Restore(restore::Restore),
    Verify(verify::Verify),
    Export(export::Export),
    Import(import::Import),
    Bench(bench::Bench),
    /// Print a script that completes latchd's commands in a shell
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(name = supervisor::SUBCOMMAND, hide = true)]
    Supervise(supervisor::Supervise),
    #[command(name = supervisor::LAUNCH, hide = true)]
    Launch(supervisor::Launch),
}

/// The global flags are a client's, so `serve` does not show them.
fn grammar() -> clap::Command {
    let cli = Cli::command();
    let hidden: Vec<_> = cli.get_arguments().map(|flag| flag.clone().hide(true)).collect();
    cli.mut_subcommand("serve", |serve| serve.args(hidden))
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar(), "latchd", &mut script);
    output::write(&script)
}

fn main() -> ExitCode {
    let Cli { command, connection, output } =
        Cli::from_arg_matches(&grammar().get_matches()).unwrap_or_else(|error| error.exit());
    let result = match command {
        Command::Serve(args) => serve::run(&args),
        Command::Lock(command) => block_on(command.run(&connection)),
        Command::Elect(command) => block_on(command.run(&connection)),
        Command::Locks(command) => block_on(command.run(&connection, &output)),
        Command::Barrier(command) => block_on(command.run(&connection, &output)),
        Command::Queue(command) => block_on(command.run(&connection, &output)),
        Command::Counter(command) => block_on(command.run(&connection, &output)),
        Command::Ids(command) => block_on(command.run(&connection, &output)),
        Command::Group(command) => block_on(command.run(&connection, &output)),
        Command::Config(command) => block_on(command.run(&connection, &output)),
        Command::Service(command) => block_on(command.run(&connection, &output)),
        Command::Template(command) => block_on(command.run(&connection, &output)),
        Command::Tree(command) => block_on(command.connect_and_run(&connection, &output)),
        Command::Cluster(command) => block_on(command.run(&connection, &output)),
        Command::Backup(command) => block_on(command.run(&connection, &output)),
        Command::Restore(command) => command.run(&output),
        Command::Verify(command) => command.run(&output),
        Command::Shell => block_on(shell::run(&connection, &output)),
        Command::Completions { shell } => print_completions(shell),
        Command::Export(command) => {
            block_on(connection.run(Access::Read, async |client| command.run(client).await))
        }
        Command::Import(command) => block_on(command.run(&connection, &output)),
        Command::Bench(command) => command.run(&connection, &output),
        Command::Supervise(command) => block_on(command.run()),
        Command::Launch(command) => command.run(),
    };
    result.map_or_else(exit::report, |()| ExitCode::SUCCESS)
}

/// One thread starts faster than many, and is all that a client command needs.
fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // A name lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    result
}

#[test]
fn the_command_line_is_consistent() {
    grammar().debug_assert();
}
