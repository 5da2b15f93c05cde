//! Feeding a reader to a command's stdin.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use super::cancel;

/// The error that ended the input, and the pipe, which stays open until the run is over.
pub type Failure = Receiver<(io::Error, PipeWriter)>;

/// The thread is not joined, since `source` may block long after the command has ended.
pub fn feed(
    mut source: Box<dyn Read + Send + Sync>,
    control: &Arc<PipeWriter>,
) -> io::Result<(PipeReader, Failure)> {
    let ((reader, mut writer), (sender, failure)) = (io::pipe()?, mpsc::channel());
    let control = Arc::downgrade(control);
    std::thread::Builder::new().spawn(move || {
        if let Err(error) = copy(&mut source, &mut writer) {
            // Closing the pipe would pass off a part of the input as the whole.
            let _ = sender.send((error, writer));
            control.upgrade().inspect(|control| cancel::end(control));
        }
    })?;
    Ok((reader, failure))
}

/// Only a failure to read is an error: a command need not take all of its input.
fn copy(source: &mut dyn Read, pipe: &mut PipeWriter) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    loop {
        match source.read(&mut chunk) {
            Ok(length) if length == 0 || pipe.write_all(&chunk[..length]).is_err() => return Ok(()),
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}
