//! Stands between the sandbox and the user's ssh agent.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::shared::Shared;
use crate::net::ssh::{Agent, Step};

/// As in OpenSSH's agent.
const LARGEST_MESSAGE: u32 = 256 * 1024;

pub async fn serve(shared: &Shared, agent: &Agent, mut client: UnixStream) -> io::Result<()> {
    let (mut filter, mut real) = (agent.filter(), UnixStream::connect(&agent.socket).await?);
    loop {
        let request = receive(&mut client).await?;
        let (step, mut answer) = (filter.judge(&request), Vec::new());
        if step.asks_the_agent() {
            send(&mut real, &request).await?;
            answer = receive(&mut real).await?;
        }
        if let Step::RefuseToSign(reason) = step {
            shared.dialer.traffic().note_unsigned(reason);
        }
        shared.dialer.traffic().signatures.allowed += u64::from(step.is_signature(&answer));
        send(&mut client, &filter.reply(step, answer)).await?;
    }
}

async fn receive(peer: &mut UnixStream) -> io::Result<Vec<u8>> {
    let (length, mut message) = (peer.read_u32().await?, Vec::new());
    if length > LARGEST_MESSAGE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let received = peer.take(length.into()).read_to_end(&mut message).await?;
    if received == length as usize { Ok(message) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

async fn send(peer: &mut UnixStream, message: &[u8]) -> io::Result<()> {
    peer.write_all(&[&(message.len() as u32).to_be_bytes(), message].concat()).await
}
