//! What Apache's `iceberg` crate needs in order to run here: storage, a runtime, and arrays of its own version of Arrow.

use std::fmt;
use std::sync::Arc;

use arrow_array::ArrayRef;
use async_trait::async_trait;
use bytes::Bytes;
use cofferdam_data::base::{Error, Result, text};
use cofferdam_files::network;
use futures_util::stream::BoxStream;
use iceberg::io::{
    FileIO, FileIOBuilder, FileMetadata, FileRead, FileWrite, InputFile, OutputFile, Storage, StorageConfig,
    StorageFactory,
};
use iceberg::spec::Transform;
use iceberg::{ErrorKind, transform::create_transform_function};
use serde::{Deserialize, Serialize};

use crate::avro_names;
use crate::files::TableFiles;

/// The library's error, as a cause for one of ours.
pub fn cause(error: &iceberg::Error) -> String {
    match std::error::Error::source(error) {
        Some(source) => format!("{}: {}", error.message(), text::root_cause(source)),
        None => error.message().to_owned(),
    }
}

/// Waits for some of the library's work on a table's metadata.
pub fn wait<T>(files: &TableFiles, work: impl Future<Output = iceberg::Result<T>>) -> Result<T> {
    let done = network::wait(work, || files.job.check_running())?;
    done.map_err(|error| Error::failed(format!("cannot use the metadata of {}: {}", files.grant.name, cause(&error))))
}

pub fn file_io(files: &Arc<TableFiles>) -> FileIO {
    FileIOBuilder::new(Arc::new(Adapter { files: Some(files.clone()) })).build()
}

/// The library reads and writes only manifests and their lists, each one whole. It wants its storage to be serialisable,
/// though it is never serialised here.
#[derive(Clone, Serialize, Deserialize)]
struct Adapter {
    #[serde(skip)]
    files: Option<Arc<TableFiles>>,
}

impl fmt::Debug for Adapter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Adapter")
    }
}

impl Adapter {
    async fn blocking<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&TableFiles, &str) -> Result<T> + Send + 'static,
    ) -> iceberg::Result<T> {
        let Some(files) = self.files.clone() else { return unused() };
        let path = path.to_owned();
        let done = tokio::task::spawn_blocking(move || work(&files, &path)).await;
        let done = done.unwrap_or_else(|error| Err(Error::internal(error)));
        done.map_err(|error| iceberg::Error::new(ErrorKind::Unexpected, error.message()))
    }
}

fn unused<T>() -> iceberg::Result<T> {
    Err(iceberg::Error::new(ErrorKind::FeatureUnsupported, "this storage only reads and writes whole files"))
}

#[typetag::serde]
impl StorageFactory for Adapter {
    fn build(&self, _: &StorageConfig) -> iceberg::Result<Arc<dyn Storage>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
#[typetag::serde]
impl Storage for Adapter {
    async fn exists(&self, path: &str) -> iceberg::Result<bool> {
        self.blocking(path, |files, path| Ok(files.find(path)?.is_some())).await
    }

    async fn metadata(&self, path: &str) -> iceberg::Result<FileMetadata> {
        self.blocking(path, |files, path| Ok(FileMetadata { size: files.open(path)?.bytes })).await
    }

    async fn read(&self, path: &str) -> iceberg::Result<Bytes> {
        self.blocking(path, |files, path| files.read(path).map(avro_names::for_library)).await
    }

    async fn reader(&self, _: &str) -> iceberg::Result<Box<dyn FileRead>> {
        unused()
    }

    async fn write(&self, path: &str, bytes: Bytes) -> iceberg::Result<()> {
        self.blocking(path, move |files, path| files.write(path, avro_names::for_others(bytes))).await
    }

    async fn writer(&self, path: &str) -> iceberg::Result<Box<dyn FileWrite>> {
        Ok(Box::new(WholeFile { storage: self.clone(), path: path.to_owned(), bytes: Vec::new() }))
    }

    async fn delete(&self, _: &str) -> iceberg::Result<()> {
        unused()
    }

    async fn delete_prefix(&self, _: &str) -> iceberg::Result<()> {
        unused()
    }

    async fn delete_stream(&self, _: BoxStream<'static, String>) -> iceberg::Result<()> {
        unused()
    }

    fn new_input(&self, path: &str) -> iceberg::Result<InputFile> {
        Ok(InputFile::new(Arc::new(self.clone()), path.to_owned()))
    }

    fn new_output(&self, path: &str) -> iceberg::Result<OutputFile> {
        Ok(OutputFile::new(Arc::new(self.clone()), path.to_owned()))
    }
}

struct WholeFile {
    storage: Adapter,
    path: String,
    bytes: Vec<u8>,
}

#[async_trait]
impl FileWrite for WholeFile {
    async fn write(&mut self, bytes: Bytes) -> iceberg::Result<()> {
        self.bytes.extend_from_slice(&bytes);
        Ok(())
    }

    async fn close(&mut self) -> iceberg::Result<FileMetadata> {
        let size = self.bytes.len() as u64;
        self.storage.write(&self.path, std::mem::take(&mut self.bytes).into()).await?;
        Ok(FileMetadata { size })
    }
}

/// Applies a partition transform to a column, which crosses to the library and back by Arrow's C interface, uncopied.
#[expect(unsafe_code, reason = "Arrow's C interface is the only bridge between two versions of Arrow")]
pub fn transform(transform: Transform, values: &ArrayRef) -> Result<ArrayRef> {
    use arrow_array::ffi as ours;
    use arrow58_array::ffi as theirs;

    let (mut array, mut schema) = ours::to_ffi(&values.to_data())?;
    // SAFETY: both versions declare the structs of the C interface, whose layout its specification fixes. `from_raw` moves
    // each out and leaves it released, and the two describe one valid array.
    let imported = unsafe {
        let schema = theirs::FFI_ArrowSchema::from_raw((&raw mut schema).cast());
        theirs::from_ffi(theirs::FFI_ArrowArray::from_raw((&raw mut array).cast()), &schema)
    };
    let input = arrow58_array::make_array(imported.map_err(Error::internal)?);
    let output = create_transform_function(&transform).and_then(|function| function.transform(input));
    let output = output.map_err(|error| Error::failed(format!("cannot compute `{transform}`: {}", cause(&error))))?;
    let (mut array, mut schema) = theirs::to_ffi(&output.to_data()).map_err(Error::internal)?;
    // SAFETY: as above, in the other direction.
    let imported = unsafe {
        let schema = ours::FFI_ArrowSchema::from_raw((&raw mut schema).cast());
        ours::from_ffi(ours::FFI_ArrowArray::from_raw((&raw mut array).cast()), &schema)
    };
    Ok(arrow_array::make_array(imported?))
}
