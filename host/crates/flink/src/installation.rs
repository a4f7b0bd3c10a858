//! Finds Java and Flink on this machine, and builds the shim against that Flink. The jar is kept in the user's cache.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cofferdam_data::base::cache::{self, find_program, path_variable};
use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::context::TextDigest;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("shim/", $name)))),*] };
}

const SOURCES: [(&str, &str); 12] = sources!(
    "Board.java",
    "Client.java",
    "Entries.java",
    "Frames.java",
    "JobGraphs.java",
    "KeyGroups.java",
    "Plan.java",
    "Pulse.java",
    "Shipment.java",
    "Stage.java",
    "WorkerFailure.java",
    "WorkerProcess.java"
);

/// These JVMs do little work of their own, so they should start soon.
pub const QUICK_START: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
const NEEDS_JDK: &str = "Flink jobs need a JDK of Java 17 or later; install one, or set JAVA_HOME to its folder";
const NEEDS_FLINK: &str =
    "set FLINK_HOME to the folder of the Flink 2 that the cluster runs, or `pip install apache-flink-libraries`";
const FIND_PYFLINK: &str = "import importlib.util as u; print(u.find_spec('pyflink').submodule_search_locations[0])";

pub struct Installation {
    pub java: PathBuf,
    pub home: PathBuf,
    /// The name of Flink's main jar, which has its version.
    release: String,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let home = path_variable("FLINK_HOME").or_else(home_of_python_package);
        let home = home.ok_or_else(|| Error::invalid("there is no Flink on this machine").help(NEEDS_FLINK))?;
        let names = fs::read_dir(home.join("lib")).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let release = names.filter_map(|name| name.into_string().ok()).find(|name| name.starts_with("flink-dist-2."));
        let release = release
            .ok_or_else(|| Error::invalid(format!("there is no Flink 2 in {}", home.display())).help(NEEDS_FLINK))?;
        let java = find_program("JAVA_HOME", "java").map_err(|error| error.help(NEEDS_JDK))?;
        Ok(Self { java, home, release })
    }

    /// Where Flink's own command line finds its settings, such as those for TLS.
    pub fn configuration_folder(&self) -> Option<PathBuf> {
        let folder = path_variable("FLINK_CONF_DIR").unwrap_or_else(|| self.home.join("conf"));
        folder.join("config.yaml").is_file().then_some(folder)
    }

    pub fn class_path(&self, shim: Option<&Path>) -> OsString {
        let mut path = self.home.join("lib/*").into_os_string();
        if let Some(jar) = shim {
            path.push(":");
            path.push(jar);
        }
        path
    }

    /// The shim's jar. It is built in `scratch` unless the cache has it.
    pub fn shim(&self, scratch: &Path) -> Result<PathBuf> {
        let digest = TextDigest::of(&format!("{} {SOURCES:?}", self.release));
        let cache =
            cache::folder().map(|folder| folder.join("flink")).filter(|folder| cache::make_private(folder).is_ok());
        let folder = std::path::absolute(cache.as_deref().unwrap_or(scratch)).map_err(Error::internal)?;
        let jar = folder.join(format!("cofferdam-shim-{digest}.jar"));
        if jar.is_file() {
            return Ok(jar);
        }
        let work = tempfile::tempdir_in(&folder).map_err(|error| Error::unwritable(&folder, &error))?;
        let mut javac = tool("javac", work.path())?;
        javac.args(["-proc:none", "-nowarn", "--release", "17", "-d", "classes", "-cp"]);
        javac.arg(std::path::absolute(self.class_path(None)).map_err(Error::internal)?);
        for (name, source) in SOURCES {
            let path = work.path().join(name);
            fs::write(&path, source).map_err(|error| Error::unwritable(&path, &error))?;
            javac.arg(name);
        }
        self.run(&mut javac)?;
        self.run(tool("jar", work.path())?.args(["--create", "--file", "shim.jar", "-C", "classes", "."]))?;
        fs::rename(work.path().join("shim.jar"), &jar).map_err(|error| Error::unwritable(&jar, &error))?;
        Ok(jar)
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        let cause = match command.output() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => text::shorten(&String::from_utf8_lossy(&output.stderr), 1000).into_owned(),
            Err(error) => text::io_cause(&error),
        };
        Err(Error::invalid(format!("cannot build the Java shim against {}", self.release))
            .note("cause", cause)
            .help(NEEDS_JDK))
    }
}

fn tool(name: &str, folder: &Path) -> Result<Command> {
    let mut command = Command::new(find_program("JAVA_HOME", name).map_err(|error| error.help(NEEDS_JDK))?);
    command.args(QUICK_START.map(|option| format!("-J{option}"))).current_dir(folder).stdin(Stdio::null());
    Ok(command)
}

fn home_of_python_package() -> Option<PathBuf> {
    // Python would look in the working folder first.
    let output =
        Command::new("python3").args(["-c", FIND_PYFLINK]).current_dir("/").stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().into())
}
