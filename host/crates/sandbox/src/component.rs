//! Turns a `.wasm` file into a component that is ready to instantiate.
//!
//! The file is read once, so the bytes that are hashed are those that are compiled. It is then linked to the host's
//! imports. If it has an SDK, it is started once to describe itself.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_data::base::units::format_size;
use cofferdam_data::base::{Error, Result, sync};
use sha2::{Digest, Sha256};
use wasmtime::Module;

use crate::code::{self, Code};
use crate::guest::Grants;
use crate::instance::Instance;
use crate::runtime::Runtime;
use crate::snapshot::image;
use crate::{Compiler, DefaultHost, Descriptor, Host, Limits, cache};

/// A compiled file of functions: a component, or a core module that is a WASI command.
pub struct Component {
    /// The digest of the file, in lower-case hexadecimal.
    pub sha256: String,
    /// The size of the file.
    pub bytes: usize,
    /// What it says of itself.
    pub descriptor: Descriptor,
    pub(super) code: Code,
}

impl Component {
    /// Compiles a file in a child process, under the default [`Limits`], with no cache.
    pub fn load(path: impl AsRef<Path>) -> Result<Arc<Self>> {
        let path = path.as_ref();
        let mut loader = Loader::new(Arc::new(DefaultHost), Compilation::default());
        sync::on_guest_thread(|| loader.load(path, false, &Limits::default(), |_| Ok(())))
    }

    /// Each import, and whether the host has it.
    pub fn imports(&self) -> Vec<(String, bool)> {
        self.code.imports()
    }
}

/// The SHA-256 of all that `input` holds, in lower-case hexadecimal.
pub fn sha256(mut input: impl Read) -> std::io::Result<String> {
    let mut hasher = Sha256::new();
    std::io::copy(&mut input, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// Where components are compiled, and where the results are kept. By default, they are compiled in a child process and
/// not kept.
#[derive(Clone, Debug, Default)]
pub struct Compilation {
    /// A folder for compiled code. It is used only if no other user can write to it.
    pub cache: Option<PathBuf>,
    /// A second such folder, which is read and not added to.
    pub shared_cache: Option<PathBuf>,
    /// The process that compiles.
    pub compiler: Compiler,
}

/// Loads components, each once.
pub struct Loader {
    host: Arc<dyn Host>,
    compilation: Compilation,
    loaded: HashMap<(String, bool), Arc<Component>>,
    /// The digests of large files. A pipeline names a file once for each function, and an interpreter is slow to hash.
    digests: HashMap<FileVersion, String>,
}

/// It changes whenever the file does.
#[derive(PartialEq, Eq, Hash)]
struct FileVersion {
    device: u64,
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
}

impl FileVersion {
    /// A smaller file could be written, loaded and written again within one tick of its file system's clock.
    const LEAST_BYTES: u64 = 8 << 20;

    fn of_large(metadata: &Metadata) -> Option<Self> {
        (metadata.len() >= Self::LEAST_BYTES).then(|| Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            bytes: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

impl Loader {
    /// A loader that has loaded nothing yet.
    pub fn new(host: Arc<dyn Host>, compilation: Compilation) -> Self {
        Self { host, compilation, loaded: HashMap::new(), digests: HashMap::new() }
    }

    /// Loads the component at `path`. `accept` sees the file's digest before any of it is compiled or run. The functions
    /// of a `deterministic` component get a clock that stands still, and random numbers that depend only on their input.
    pub fn load(
        &mut self,
        path: &Path,
        deterministic: bool,
        limits: &Limits,
        accept: impl FnOnce(&str) -> Result<()>,
    ) -> Result<Arc<Component>> {
        let file = File::open(path).map_err(|error| Error::unreadable(path, &error))?;
        let metadata = file.metadata().map_err(|error| Error::unreadable(path, &error))?;
        let version = FileVersion::of_large(&metadata);
        let known = version.as_ref().and_then(|version| self.digests.get(version));
        if let Some(component) = known.and_then(|digest| self.loaded.get(&(digest.clone(), deterministic)))
            && component.bytes <= limits.component_size
        {
            accept(&component.sha256)?;
            return Ok(component.clone());
        }
        let wasm = read(file, metadata.len(), path, limits)?;
        let key = (sha256(&wasm[..]).map_err(Error::internal)?, deterministic);
        self.digests.extend(version.map(|version| (version, key.0.clone())));
        accept(&key.0)?;
        if let Some(component) = self.loaded.get(&key) {
            return Ok(component.clone());
        }
        let component = self.prepare(&wasm, key.0.clone(), Runtime::get(deterministic)?, limits);
        let component = component.map_err(|error| error.prefixed(&format!("cannot use {}", path.display())))?;
        Ok(self.loaded.entry(key).or_insert(Arc::new(component)).clone())
    }

    fn prepare(&self, wasm: &[u8], sha256: String, runtime: &'static Runtime, limits: &Limits) -> Result<Component> {
        let code = if code::is_module(wasm) {
            Code::of_module(runtime, &self.compile_module(wasm, &sha256, runtime, limits)?)?
        } else if !matches!(wasm, [0, b'a', b's', b'm', _, _, 1, 0, ..]) {
            return Err(Error::invalid("it is not a WebAssembly component or module"));
        } else if let Some((code, memory)) = image::split(wasm) {
            let digest = self::sha256(&code[..]).map_err(Error::internal)?;
            Code {
                memory: Some(memory),
                ..Code::of_component(runtime, &self.compile(&code, &digest, runtime, limits)?)?
            }
        } else {
            Code::of_component(runtime, &self.compile(wasm, &sha256, runtime, limits)?)?
        };
        let descriptor = match code.functions_without_sdk()? {
            Some(functions) => Descriptor::without_sdk(functions),
            None => self.describe(&code, limits)?,
        };
        Ok(Component { sha256, bytes: wasm.len(), descriptor, code })
    }

    fn describe(&self, code: &Code, limits: &Limits) -> Result<Descriptor> {
        let described = Instance::start(code, limits, &Grants::default(), &self.host)
            .map_err(|stop| stop.into_error("it failed to start"))?
            .describe(limits)
            .map_err(|stop| stop.into_error("it failed in `describe`"))?;
        Descriptor::parse(&described)
    }

    pub(crate) fn compile(
        &self,
        wasm: &[u8],
        sha256: &str,
        runtime: &Runtime,
        limits: &Limits,
    ) -> Result<wasmtime::component::Component> {
        #[expect(unsafe_code)]
        // SAFETY: the bytes come from `precompile_component`, in this process or in our own child, or from our own
        // checksummed entry in a folder that only this user can write to. They are never a user's file.
        let load = |artifact: &[u8]| unsafe { wasmtime::component::Component::deserialize(&runtime.engine, artifact) };
        self.machine_code(wasm, sha256, runtime, limits, load)
    }

    fn compile_module(&self, wasm: &[u8], sha256: &str, runtime: &Runtime, limits: &Limits) -> Result<Module> {
        #[expect(unsafe_code)]
        // SAFETY: as for a component, with `precompile_module`.
        let load = |artifact: &[u8]| unsafe { Module::deserialize(&runtime.engine, artifact) };
        self.machine_code(wasm, sha256, runtime, limits, load)
    }

    /// Gives `load` the file's code, from a cache or else from the compiler.
    fn machine_code<T>(
        &self,
        wasm: &[u8],
        sha256: &str,
        runtime: &Runtime,
        limits: &Limits,
        load: impl Fn(&[u8]) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let [entry, shared] = [&self.compilation.cache, &self.compilation.shared_cache]
            .map(|cache| cache::Entry::new(cache.as_ref()?, sha256, &runtime.engine));
        if let Some(component) = entry.iter().chain(&shared).find_map(|entry| load(&entry.read()?).ok()) {
            return Ok(component);
        }
        let artifact = self.compilation.compiler.compile(runtime, wasm, limits, &*self.host)?;
        let component = load(&artifact).map_err(|error| Error::failed(format!("{error:#}")))?;
        // A cache that cannot be written only costs time.
        let _ = entry.map(|entry| entry.write(&artifact));
        Ok(component)
    }
}

fn read(file: File, expected_bytes: u64, path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let most_bytes = limits.component_size as u64 + 1;
    let mut wasm = Vec::with_capacity(expected_bytes.min(most_bytes) as usize);
    file.take(most_bytes).read_to_end(&mut wasm).map_err(|error| Error::unreadable(path, &error))?;
    if wasm.len() > limits.component_size {
        let limit = format_size(limits.component_size as u64);
        return Err(
            Error::invalid(format!("{} is larger than {limit}", path.display())).help("raise `limits.component_size`")
        );
    }
    Ok(wasm)
}
