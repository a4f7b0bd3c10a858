//! Publishes a component to an OCI registry.

use cofferdam_data::base::{Error, Result};
use cofferdam_files::network;

use crate::address::Artifact;
use crate::layout::Documents;
use crate::registry::{Action, Session};
use crate::sha256;

/// Pushes to `oci://REGISTRY/REPOSITORY:TAG`, and gives that URL with the manifest's digest, which pins it.
pub fn push(wasm: Vec<u8>, file_name: &str, target: &str) -> Result<String> {
    let name = match target.split_once("://") {
        None => target,
        Some(("oci", name)) => name,
        Some(_) => return Err(Error::invalid("only an `oci://` URL can be pushed to")),
    };
    let artifact = Artifact::parse(name)?;
    if artifact.digest.is_some() {
        return Err(Error::invalid("a push takes a tag, and gives the digest"));
    }
    let documents = Documents::of(&wasm, file_name)?;
    let digest = sha256(&documents.manifest);
    network::wait(upload(&artifact, wasm, documents), || Ok(()))??;
    Ok(Artifact { digest: Some(digest), ..artifact }.to_string())
}

async fn upload(artifact: &Artifact, wasm: Vec<u8>, Documents { config, manifest }: Documents) -> Result<()> {
    let mut session = Session::open(artifact, None, Action::Push).await?;
    session.sign_in().await?;
    for blob in [wasm, config] {
        session.put_blob(&blob).await?;
    }
    session.put_manifest(&manifest).await
}
