//! The command line. Data goes to stdout and everything else to stderr.

#![allow(missing_docs)]

mod background;
mod call;
mod check;
mod component;
mod editor;
mod inspect;
mod logging;
mod packages;
mod preview;
mod project;
#[cfg(feature = "server")]
mod remote;
mod replies;
mod run;
mod runner;
#[cfg(feature = "server")]
mod serve;
#[cfg(feature = "distribution")]
mod shipping;
mod summary;
mod terminal;
mod test;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, CommandFactory, Parser, Subcommand};
use cofferdam_data::base::{ErrorKind, Result, sync};
use cofferdam_engine::engine::{Draft, Options, Pipeline};
use cofferdam_engine::registry::Registry;

use self::logging::Logging;
use self::packages::Allowing;

/// Runs Beam-style data pipelines whose functions are sandboxed WebAssembly components.
#[derive(Parser)]
#[command(name = "cofferdam", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: Logging,
}

const EXIT_CODES: &str =
    "Exit status: 0 done, dead letters included; 1 the job failed; 2 bad usage or an invalid pipeline.";

#[derive(Subcommand)]
enum Command {
    /// Run a pipeline
    Run(Allowing<run::Run>),
    /// Check a pipeline without running it, and print its schemas and stages
    Check(Allowing<check::Check>),
    /// Print the first rows of one step, and write nothing
    Preview(Allowing<preview::Preview>),
    /// Run the `tests` of a pipeline file
    Test(Allowing<test::Test>),
    /// Start a function project, with a pipeline that runs it
    New(project::New),
    /// Build a function project into a component
    Build(project::Build),
    /// Build the interpreters for inline code now, and not on first use
    Prepare(project::Prepare),
    /// List a component's digest, functions and imports
    Inspect(inspect::Inspect),
    /// Try one function on JSON Lines from standard input, or serve it to a program
    Call(call::Call),
    /// Print the JSON Schema of pipeline files, for an editor
    Schema,
    /// Print a script that lets a shell complete commands and flags
    Completions(editor::Completions),
    #[cfg(feature = "distribution")]
    #[command(flatten)]
    Shipping(shipping::Command),
    /// Host many tenants' pipelines, with an API and a console
    #[cfg(feature = "server")]
    Serve(serve::Serve),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Remote(remote::Command),

    #[cfg(feature = "spark")]
    #[command(name = cofferdam_spark::worker::COMMAND, hide = true)]
    WorkForSpark,
    #[cfg(feature = "flink")]
    #[command(name = cofferdam_flink::worker::COMMAND, hide = true)]
    WorkForFlink { surroundings: String },
}

/// Runs the command that the process was started with. Its pipelines may name the types of `registry`.
pub fn main(registry: Registry) -> ExitCode {
    let Err(error) = start(registry.into()) else { return ExitCode::SUCCESS };
    logging::fatal(&error);
    ExitCode::from(if error.kind() == ErrorKind::Invalid { 2 } else { 1 })
}

fn start(registry: Arc<Registry>) -> Result<()> {
    // A server's worker confines itself before it starts any thread.
    #[cfg(feature = "server")]
    if std::env::args_os().nth(1).is_some_and(|command| command == cofferdam_server::worker::COMMAND) {
        return cofferdam_server::worker::main(registry);
    }
    sync::on_guest_thread(|| execute(registry))
}

fn execute(registry: Arc<Registry>) -> Result<()> {
    let Cli { command, logging } = Cli::parse();
    logging.start()?;
    match command {
        Command::Run(run) => run.execute(base_options()?.registry(registry), run::Run::execute),
        Command::Check(check) => check.execute(base_options()?.registry(registry), check::Check::execute),
        Command::Preview(preview) => preview.execute(base_options()?.registry(registry), preview::Preview::execute),
        Command::Test(test) => test.execute(base_options()?.registry(registry), test::Test::execute),
        Command::New(new) => new.execute(),
        Command::Build(build) => build.execute(),
        Command::Prepare(prepare) => prepare.execute(),
        Command::Inspect(inspect) => inspect.execute(),
        Command::Call(call) => call.execute(),
        Command::Schema => editor::print_schema(&registry),
        Command::Completions(completions) => completions.execute(Cli::command()),
        #[cfg(feature = "distribution")]
        Command::Shipping(command) => command.execute(),
        #[cfg(feature = "server")]
        Command::Serve(serve) => serve.execute(registry),
        #[cfg(feature = "server")]
        Command::Remote(command) => command.execute(),

        #[cfg(feature = "spark")]
        Command::WorkForSpark => {
            run::allow_many_open_files();
            cofferdam_spark::worker::serve(base_options()?.registry(registry))
        }
        #[cfg(feature = "flink")]
        Command::WorkForFlink { surroundings } => {
            run::allow_many_open_files();
            cofferdam_flink::worker::serve(base_options()?.registry(registry), &surroundings)
        }
    }
}

#[derive(Args)]
struct PipelineFile {
    /// The pipeline, in Beam YAML
    file: PathBuf,
    /// Set a Jinja variable
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_pair)]
    variables: Vec<(String, String)>,
}

impl PipelineFile {
    fn load(&self) -> Result<Pipeline> {
        self.draft()?.into_pipeline()
    }

    fn draft(&self) -> Result<Draft> {
        let variables: Vec<_> = self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        cofferdam_yaml::draft_of_file(&self.file, &variables)
    }
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected NAME=VALUE"),
    }
}

/// The options that every command starts from.
fn base_options() -> Result<Options> {
    Ok(Options::new().logger(terminal::show_log))
}
