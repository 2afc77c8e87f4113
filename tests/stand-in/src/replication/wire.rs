//! What travels between peers: the engine's own messages, as JSON after a length.

use anyhow::ensure;
use kanidmd_lib::repl::proto::ReplRuvRange;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::tls::Stream;

/// The real server's limit.
const MAX_FRAME_BYTES: u64 = 256 << 20;

/// One request a connection.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with a `ReplIncrementalContext`.
    ChangesSince(ReplRuvRange),
    /// Answered with a `ReplRefreshContext`.
    Refresh,
}

pub async fn send(stream: &mut Stream, message: &impl Serialize) -> anyhow::Result<()> {
    let frame = serde_json::to_vec(message)?;
    stream.write_u64(frame.len().try_into()?).await?;
    stream.write_all(&frame).await?;
    Ok(stream.flush().await?)
}

pub async fn receive<T: DeserializeOwned>(stream: &mut Stream) -> anyhow::Result<T> {
    let length = stream.read_u64().await?;
    ensure!(length <= MAX_FRAME_BYTES, "a frame of {length} bytes is too large");
    let mut frame = vec![0; length.try_into()?];
    stream.read_exact(&mut frame).await?;
    Ok(serde_json::from_slice(&frame)?)
}
