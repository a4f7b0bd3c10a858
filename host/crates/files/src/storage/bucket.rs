//! S3 and Google Cloud Storage, behind calls that block.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, mpsc};

use bytes::{Buf, Bytes};
use cofferdam_data::base::{Result, text};
use cofferdam_engine::graph::Node;
use cofferdam_engine::outage::Outage;
use cofferdam_engine::tenancy::Connection;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{GetOptions, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};

use super::{faults, options_of};
use crate::network;

const PART_BYTES: u64 = 8 << 20;
const PARTS_IN_FLIGHT: usize = 3;
pub const REQUESTS_AT_ONCE: usize = 16;

/// What a bucket's client is made from.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "buckets"), expect(dead_code))]
pub struct Setup<'a> {
    pub scheme: &'a str,
    pub name: &'a str,
    pub options: &'a [(Node, String)],
    /// The options are a server's connection, which nothing in the environment or the home folder may add to.
    pub is_connection: bool,
}

pub trait Client: Send + Sync {
    /// It gives another store once a reply has said that the bucket is in another region.
    fn store(&self) -> object_store::Result<Arc<dyn ObjectStore>>;

    /// The address of the server, unless that is the cloud's own.
    fn endpoint(&self) -> String;

    /// None unless it is S3's.
    #[cfg(feature = "buckets")]
    fn aws_credentials(&self) -> Option<object_store::aws::AwsCredentialProvider> {
        None
    }
}

/// A request that is under way.
struct Pending<T>(mpsc::Receiver<object_store::Result<T>>);

impl<T: Send + 'static> Pending<T> {
    fn start(request: impl Future<Output = object_store::Result<T>> + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        let _ = network::runtime().map(|runtime| runtime.spawn(async move { sender.send(request.await) }));
        Self(receiver)
    }

    fn wait(self) -> io::Result<T> {
        self.0.recv().map_err(|_| io::Error::other("the network's threads are not running"))?.map_err(faults::explain)
    }
}

#[derive(Clone)]
pub struct Bucket {
    /// Such as `s3://name`.
    root: String,
    /// The address of its server, unless that is the cloud's own.
    pub endpoint: String,
    client: Arc<dyn Client>,
    /// Set in a stream, which waits for a bucket that cannot be reached.
    pub outage: Option<Arc<Outage>>,
}

impl Bucket {
    /// The environment gives what `options` leave open. Nothing is sent yet.
    pub fn connect(scheme: &str, name: &str, options: &[(Node, String)]) -> Result<Self> {
        Self::new(Setup { scheme, name, options, is_connection: false })
    }

    pub fn of_connection(scheme: &str, name: &str, connection: &Connection) -> Result<Self> {
        Self::new(Setup { scheme, name, options: &options_of(connection), is_connection: true })
    }

    fn new(setup: Setup<'_>) -> Result<Self> {
        let client = super::clients::connect(setup)?;
        Ok(Self {
            root: format!("{}://{}", setup.scheme, setup.name),
            endpoint: client.endpoint(),
            client,
            outage: None,
        })
    }

    /// Starts a request, which follows the bucket to its region.
    fn request<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send>(
        &self,
        send: impl Fn(Arc<dyn ObjectStore>) -> F + Send + 'static,
    ) -> Pending<T> {
        let client = self.client.clone();
        Pending::start(async move {
            let store = client.store()?;
            let sent = send(store.clone());
            let error = match sent.await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let redirected = client.store()?;
            if Arc::ptr_eq(&store, &redirected) {
                return Err(error);
            }
            let sent = send(redirected);
            sent.await
        })
    }

    /// In a stream, tries again for as long as the failure is the network's or the server's.
    pub fn patiently<T>(&self, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let Some(outage) = &self.outage else { return attempt() };
        let result = outage.retry(|| match attempt() {
            Err(error) if faults::may_pass(&error) => Ok(Err(text::io_cause(&error))),
            result => Ok(Ok(result)),
        });
        result.map_err(|error| io::Error::other(error.message().to_owned()))?
    }

    fn receive(&self, object: &ObjectMeta, (range, pending): (Range<u64>, Pending<Bytes>)) -> io::Result<Bytes> {
        let mut pending = Some(pending);
        self.patiently(|| pending.take().unwrap_or_else(|| self.fetch(object, range.clone()).1).wait())
    }

    pub fn url(&self, key: &str) -> String {
        format!("{}/{key}", self.root)
    }

    /// None if there is no such object.
    pub fn head(&self, key: &str) -> io::Result<Option<ObjectMeta>> {
        let path = path(key)?;
        let head = self.request(move |store| {
            let path = path.clone();
            async move { store.head(&path).await }
        });
        match head.wait() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// The objects in `folder`, and with `is_deep` those in its folders.
    pub fn list(&self, folder: &str, is_deep: bool) -> io::Result<Vec<ObjectMeta>> {
        if is_deep {
            return self.list_up_to(folder, usize::MAX);
        }
        let folder = path(folder)?;
        let listing = self.request(move |store| {
            let folder = folder.clone();
            async move { Ok(store.list_with_delimiter(Some(&folder)).await?.objects) }
        });
        listing.wait()
    }

    /// The first so many objects in `folder` and its folders.
    pub fn list_up_to(&self, folder: &str, most: usize) -> io::Result<Vec<ObjectMeta>> {
        let folder = path(folder)?;
        self.request(move |store| store.list(Some(&folder)).take(most).try_collect()).wait()
    }

    /// An object that has changed since it was listed is an error, and not a mix of two versions.
    fn fetch(&self, object: &ObjectMeta, range: Range<u64>) -> (Range<u64>, Pending<Bytes>) {
        let path = object.location.clone();
        let options = GetOptions::new().with_range(Some(range.clone())).with_if_match(object.e_tag.clone());
        let bytes = self.request(move |store| {
            let path = path.clone();
            let options = options.clone();
            async move { store.get_opts(&path, options).await?.bytes().await }
        });
        (range, bytes)
    }

    /// A long range is asked for in parts, so that a failure costs only one of them.
    pub fn read(&self, object: &ObjectMeta, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let mut parts = Vec::new();
        for (index, range) in ranges.iter().enumerate() {
            let starts = range.clone().step_by(PART_BYTES as usize);
            parts.extend(starts.map(|start| (index, start..range.end.min(start + PART_BYTES))));
        }
        let mut received = vec![Vec::new(); ranges.len()];
        for parts in parts.chunks(REQUESTS_AT_ONCE) {
            let asked = Vec::from_iter(parts.iter().map(|(index, part)| (*index, self.fetch(object, part.clone()))));
            for (index, part) in asked {
                received[index].push(self.receive(object, part)?);
            }
        }
        let join = |parts: Vec<Bytes>| if let [only] = &parts[..] { only.clone() } else { parts.concat().into() };
        Ok(received.into_iter().map(join).collect())
    }

    pub fn open(&self, object: &ObjectMeta, range: Range<u64>) -> impl Read + Send + use<> {
        let bucket = self.clone();
        let left = range.start..range.end.min(object.size);
        Download { bucket, object: object.clone(), left, asked: 0, parts: VecDeque::new(), part: Bytes::new() }
    }

    /// Copies each object to another key, without its bytes passing through here.
    pub fn copy(&self, keys: &[(String, String)]) -> io::Result<()> {
        let start = |(from, to): &(String, String)| {
            let from = path(from)?;
            let to = path(to)?;
            Ok(self.request(move |store| {
                let from = from.clone();
                let to = to.clone();
                async move { store.copy(&from, &to).await }
            }))
        };
        keys.chunks(REQUESTS_AT_ONCE).try_for_each(|keys| {
            keys.iter().map(start).collect::<io::Result<Vec<_>>>()?.into_iter().try_for_each(Pending::wait)
        })
    }

    /// Sends a small object in one request. Unless it `may_replace` one, it fails with `AlreadyExists`.
    pub fn put(&self, key: &str, bytes: Bytes, may_replace: bool) -> io::Result<()> {
        let path = path(key)?;
        let put = self.request(move |store| {
            let path = path.clone();
            let bytes = bytes.clone();
            let mode = if may_replace { PutMode::Overwrite } else { PutMode::Create };
            async move {
                match store.put_opts(&path, bytes.into(), mode.into()).await {
                    Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                    result => result.map(|_| true),
                }
            }
        });
        if put.wait()? { Ok(()) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    }

    /// Signs a request to another service of AWS, with this bucket's credentials.
    #[cfg(feature = "buckets")]
    pub fn sign(&self, request: &mut reqwest::Request, service: &str, region: &str) -> io::Result<()> {
        let provider = self.client.aws_credentials().ok_or_else(|| io::Error::other("it has no AWS credentials"))?;
        let credential = Pending::start(async move { provider.get_credential().await }).wait()?;
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default().to_vec();
        let mut signed = object_store::client::HttpRequest::new(body.into());
        *signed.method_mut() = request.method().clone();
        *signed.uri_mut() = request.url().as_str().parse().map_err(io::Error::other)?;
        *signed.headers_mut() = request.headers().clone();
        object_store::aws::AwsAuthorizer::new(&credential, service, region).try_authorize(&mut signed, None)?;
        *request.headers_mut() = std::mem::take(signed.headers_mut());
        Ok(())
    }

    /// Sends all of a file, which stays unseen until it is completed.
    pub fn upload(&self, key: &str, mut file: std::fs::File) -> io::Result<Upload> {
        /// S3 takes at most this many parts.
        const MOST_PARTS: u64 = 10_000;
        let path = path(key)?;
        let size = file.metadata()?.len();
        let started = self.request(move |store| {
            let path = path.clone();
            async move { store.put_multipart(&path).await }
        });
        let mut parts = Upload(Some(started.wait()?));
        let part_bytes = PART_BYTES.max(size.div_ceil(MOST_PARTS));
        let mut sending = VecDeque::new();
        for _ in 0..size.div_ceil(part_bytes).max(1) {
            let mut part = Vec::new();
            file.by_ref().take(part_bytes).read_to_end(&mut part)?;
            sending.extend(parts.0.as_mut().map(|parts| Pending::start(parts.put_part(part.into()))));
            sending.drain(..sending.len().saturating_sub(PARTS_IN_FLIGHT)).try_for_each(Pending::wait)?;
        }
        sending.into_iter().try_for_each(Pending::wait)?;
        Ok(parts)
    }

    pub fn delete(&self, objects: Vec<ObjectMeta>) -> io::Result<()> {
        let deleted = self.request(move |store| {
            let paths = stream::iter(objects.clone()).map(|object| Ok(object.location)).boxed();
            store.delete_stream(paths).try_collect::<Vec<_>>()
        });
        deleted.wait().map(drop)
    }
}

fn path(key: &str) -> io::Result<Path> {
    Path::parse(key).map_err(|error| faults::explain(error.into()))
}

/// It is aborted when dropped.
pub struct Upload(Option<Box<dyn MultipartUpload>>);

impl Upload {
    pub fn complete(mut self) -> io::Result<()> {
        self.0.take().map_or(Ok(()), |mut parts| Pending::start(async move { parts.complete().await }).wait().map(drop))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        // If this fails, the parts stay unseen until the bucket's own rules remove them.
        self.0.take().map(|mut parts| Pending::start(async move { parts.abort().await }).wait());
    }
}

/// Reads a range of an object. It asks for little at first, since often only a sample is wanted.
struct Download {
    bucket: Bucket,
    object: ObjectMeta,
    /// What has yet to be asked for, and how many bytes have been.
    left: Range<u64>,
    asked: u64,
    parts: VecDeque<(Range<u64>, Pending<Bytes>)>,
    part: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.is_empty() {
            let ahead = if self.asked < PART_BYTES { 1 } else { PARTS_IN_FLIGHT };
            while self.parts.len() < ahead && !self.left.is_empty() {
                let Range { start, end } = self.left;
                self.left.start = end.min(start + (4 * self.asked).clamp(256 << 10, PART_BYTES));
                self.asked += self.left.start - start;
                self.parts.push_back(self.bucket.fetch(&self.object, start..self.left.start));
            }
            self.part = self
                .parts
                .pop_front()
                .map(|part| self.bucket.receive(&self.object, part))
                .transpose()?
                .unwrap_or_default();
        }
        (&mut self.part).reader().read(buffer)
    }
}
