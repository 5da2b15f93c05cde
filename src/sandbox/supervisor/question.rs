//! `--ask`'s question, on a terminal that sbx relays. While it stands, the command's output waits
//! and no key goes to the command.

use std::fs::File;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex as Code, Termios,
    tcgetwinsize, tcsetattr,
};

use crate::policy::HostRule;
use crate::sandbox::channel::wait_for;

/// The question is put once no input has come for this long.
const QUIET: Duration = Duration::from_millis(300);
const LONGEST_ANSWER: usize = 16;
const MOST_TYPED_BEFORE: usize = 3000;
/// Ends any escape sequence that the command has begun, and undoes what would hide or change text:
/// held drawing, colours, another character set, a scrolling region and no wrapping.
const PLAIN_TEXT: &str = "\x18\x1b\\\x1b[?2026l\x1b[0m\x1b(B\x0f\x1b7\x1b[r\x1b8\x1b[?7h";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Once,
    Always,
    No,
}

/// Words the questions, and carries the answers out.
pub trait Asker {
    fn words(&self, about: &HostRule) -> String;
    /// The line that sends the user to another terminal is not needed.
    fn drop_line(&self, about: &HostRule);
    /// It must not wait, since the sandbox takes the answer on this thread.
    fn carry_out(&self, about: HostRule, choice: Choice);
}

pub struct Question {
    pub about: HostRule,
    words: String,
    state: State,
    /// What came before the question was first put, which is the command's.
    pub typed_before: Vec<u8>,
    has_been_put: bool,
}

enum State {
    /// Input that comes before this time is no answer.
    Quiet(Instant),
    Put(Answer),
}

/// What has been typed since the question was put.
#[derive(Default)]
struct Answer(String);

#[derive(Debug, PartialEq, Eq)]
enum Progress {
    Unfinished,
    Chosen(Choice),
    /// It was some other word, or a terminal's reply.
    Void,
}

impl Question {
    /// `modes` are the caller's own.
    pub fn new(about: HostRule, words: String, keys: &File, modes: &Termios) -> io::Result<Self> {
        let mut modes = modes.clone();
        modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        modes.local_modes.insert(LocalModes::ISIG);
        modes.input_modes.insert(InputModes::ICRNL);
        modes.output_modes.insert(OutputModes::OPOST | OutputModes::ONLCR);
        modes.special_codes[Code::VMIN] = 1;
        modes.special_codes[Code::VTIME] = 0;
        tcsetattr(keys, OptionalActions::Drain, &modes)?;
        let state = State::Quiet(Instant::now() + QUIET);
        Ok(Self { about, words, state, typed_before: Vec::new(), has_been_put: false })
    }

    pub fn due(&self) -> Option<Instant> {
        match self.state {
            State::Quiet(until) => Some(until),
            State::Put(_) => None,
        }
    }

    /// Takes what has been typed, without waiting.
    pub fn tend(&mut self, keys: &File, screen: &File) -> Option<Choice> {
        let typed = read_waiting(keys);
        let progress = match &mut self.state {
            State::Quiet(until) if typed.is_empty() => {
                if *until <= Instant::now() {
                    self.put(screen);
                }
                return None;
            }
            State::Quiet(_) => Progress::Void,
            State::Put(_) if typed.is_empty() => return None,
            State::Put(answer) => answer.take(&typed, screen),
        };
        match progress {
            Progress::Unfinished => {}
            Progress::Chosen(choice) => return Some(choice),
            Progress::Void => self.state = State::Quiet(Instant::now() + QUIET),
        }
        if !self.has_been_put && self.typed_before.len() + typed.len() <= MOST_TYPED_BEFORE {
            self.typed_before.extend(typed);
        }
        None
    }

    fn put(&mut self, screen: &File) {
        let columns = tcgetwinsize(screen).map_or(0, |size| usize::from(size.ws_col));
        // A line's width of spaces wraps, unless the cursor was at the start of one.
        let start = if columns == 0 { "\n".into() } else { format!("{:columns$}\r", "") };
        show(screen, &format!("{PLAIN_TEXT}{start}\x1b[Jsbx: {} ", self.words));
        self.state = State::Put(Answer::default());
        self.has_been_put = true;
    }

    pub fn close(&self, screen: &File, is_answered: bool) {
        if self.has_been_put {
            show(screen, if is_answered { "\n" } else { "(no longer waiting)\n" });
        }
    }
}

impl Answer {
    /// A terminal's reply starts with a control character, and so is void whatever it holds.
    fn take(&mut self, typed: &[u8], screen: impl Write + Copy) -> Progress {
        for (at, byte) in typed.iter().enumerate() {
            match byte {
                b'\n' if at + 1 == typed.len() => {
                    return match &*self.0.to_lowercase() {
                        "o" | "once" => Progress::Chosen(Choice::Once),
                        "a" | "always" => Progress::Chosen(Choice::Always),
                        "n" | "no" => Progress::Chosen(Choice::No),
                        _ => Progress::Void,
                    };
                }
                b'\x7f' | b'\x08' => show(screen, self.0.pop().map_or("", |_| "\x08 \x08")),
                b' '..=b'~' if self.0.len() < LONGEST_ANSWER => {
                    self.0.push(char::from(*byte));
                    show(screen, &char::from(*byte).to_string());
                }
                _ => return Progress::Void,
            }
        }
        Progress::Unfinished
    }
}

fn read_waiting(keys: &File) -> Vec<u8> {
    let mut source = [PollFd::new(keys, PollFlags::IN)];
    wait_for(&mut source, Some(Instant::now()));
    let mut typed = vec![0; if source[0].revents().is_empty() { 0 } else { 4096 }];
    let length = rustix::io::read(keys, &mut typed[..]).unwrap_or(0);
    typed.truncate(length);
    typed
}

fn show(mut screen: impl Write, text: &str) {
    // A terminal that is gone takes no more, and its hangup ends the command.
    let _ = screen.write_all(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_line_of_one_choice_is_an_answer() {
        let progress = |typed: &[u8]| Answer::default().take(typed, io::sink());
        assert_eq!(progress(b"x\x7fOnce\n"), Progress::Chosen(Choice::Once));
        assert_eq!(progress(b"a"), Progress::Unfinished);
        for void in [&b"\n"[..], b"y\n", b"\x1b[0n\n", b"\x9b0n\n", b"\x1b]l\na\n", b"a\nmore"] {
            assert_eq!(progress(void), Progress::Void, "{void:?}");
        }
    }
}
