//! A command in a named sandbox, from the side of the process that joins.

use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileTypeExt;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::background::Background;
use super::job::{Job, NotStarted};
use super::streams::Passed;
use crate::plan::Variables;
use crate::sandbox::channel::{Channel, MAX_DESCRIPTORS};
use crate::sandbox::inherited::Inherited;
use crate::sandbox::inside::Inside;
use crate::sandbox::protocol::{Ending, Order};
use crate::sys::{duplicate, inherited_descriptors};

impl Job<'_> {
    /// `channel` leads to the process inside that starts the command, which has until `ready_by` to
    /// do so. After an error the command has certainly not run.
    pub fn run_joined(
        &mut self,
        inside: Option<&Inside>,
        mut channel: Channel,
        ready_by: Instant,
        background: &mut dyn Background,
    ) -> Result<Ending, NotStarted> {
        self.send_spec(inside, &channel).map_err(|error| NotStarted::Fault(error.into()))?;
        let mut ending = self.attend(&mut channel, ready_by, background)?;
        self.wind_up(&mut ending);
        if !ending.is_forced {
            // It has gone already, unless the command left something in the background.
            let _ = channel.send_with(&Order::LetGo, &self.streams.read_ends());
        }
        self.let_go(&ending);
        Ok(ending)
    }

    fn send_spec(&mut self, inside: Option<&Inside>, channel: &Channel) -> Result<()> {
        let (mut passed, terminal) =
            self.streams.relay(inside, self.detached).context("cannot set the streams up")?;
        let mut variables = Variables(self.spec.variables.drain(..).collect());
        self.add_inherited(&mut passed, terminal.as_ref())?;
        for (fd, number) in passed.iter_mut().filter(|(_, it)| !self.spec.keep_fds.contains(it)) {
            if let Some(inside) = inside
                && let Some(stand_in) = self.streams.stand_ins.of(fd.as_fd(), *number, inside)?
            {
                *fd = stand_in;
            }
        }
        add_jobserver(&mut passed, &mut variables)?;
        self.add_shell_link(&mut passed);
        ensure!(
            passed.len() < MAX_DESCRIPTORS,
            "a joined command takes fewer than {MAX_DESCRIPTORS} descriptors"
        );
        self.spec.variables = variables.0.into_iter().collect();
        self.spec.passed = passed.iter().map(|(_, number)| *number).collect();
        self.spec.inherited = Some(Inherited::of_this_process().context("cannot read the umask")?);
        self.spec.has_terminal = terminal.is_some();
        let descriptors: Vec<_> =
            terminal.iter().chain(passed.iter().map(|(fd, _)| fd)).map(AsFd::as_fd).collect();
        // If the other side has gone, the next read says why.
        let _ = channel.send_with(&self.spec, &descriptors);
        Ok(())
    }

    /// The descriptors that a plain run would pass on. For the caller's terminal it gets its own.
    fn add_inherited(&self, passed: &mut Passed, terminal: Option<&OwnedFd>) -> Result<()> {
        for number in inherited_descriptors()
            .context("cannot list descriptors")?
            .into_iter()
            .filter(|fd| *fd > 2)
        {
            let file = File::from(duplicate(number)?);
            let kind = file.metadata()?.file_type();
            if file.is_terminal() {
                passed.extend(terminal.map(OwnedFd::try_clone).transpose()?.map(|fd| (fd, number)));
            } else if self.spec.keep_fds.contains(&number)
                || kind.is_file()
                || kind.is_fifo()
                || kind.is_char_device()
            {
                passed.push((file.into(), number));
            }
        }
        Ok(())
    }
}

/// A sandbox that is already there cannot be shown this make's FIFO, so it gets descriptors.
fn add_jobserver(passed: &mut Passed, variables: &mut Variables) -> Result<()> {
    let is_fifo =
        |path: &&std::path::Path| path.metadata().is_ok_and(|about| about.file_type().is_fifo());
    let Some(fifo) = variables.jobserver_fifo().filter(is_fifo) else { return Ok(()) };
    let open = || {
        File::options().read(true).write(true).open(fifo).context("cannot open make's jobserver")
    };
    let first = passed.iter().map(|(_, number)| number + 1).max().unwrap_or(3);
    passed.extend([(open()?.into(), first), (open()?.into(), first + 1)]);
    let by_number = format!("--jobserver-auth={first},{}", first + 1);
    let words =
        variables.get("MAKEFLAGS").unwrap_or_default().as_bytes().split(|byte| *byte == b' ');
    let words: Vec<_> = words
        .map(
            |word| if word.starts_with(b"--jobserver-auth=") { by_number.as_bytes() } else { word },
        )
        .collect();
    variables.set("MAKEFLAGS", OsString::from_vec(words.join(&b' ')));
    Ok(())
}
