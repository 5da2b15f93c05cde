//! What Windows has in place of `--sync` and `--tty`: a refusal, and types that have no values.

pub mod sync {
    use anyhow::{Result, bail};

    use crate::changes::Summary;
    use crate::host::Place;
    use crate::policy::Policy;
    use crate::remote::link::Link;
    use crate::remote::protocol::Copy;

    pub struct Near {
        pub copy: Copy,
        pub notices: Vec<String>,
        never: std::convert::Infallible,
    }

    impl Near {
        pub fn prepare(_: &str, _: &Policy, _: &Place) -> Result<Self> {
            bail!("--sync needs Linux or macOS on this side; WSL will do")
        }

        pub fn connect(&mut self, _: &Link) -> std::io::Result<()> {
            match self.never {}
        }

        pub fn send(&mut self) -> Result<Option<String>> {
            match self.never {}
        }

        pub fn collect(self, _: &str) -> Result<Option<Summary>> {
            match self.never {}
        }
    }
}

pub mod terminal {
    use crate::remote::link::Link;
    use crate::remote::protocol::Window;

    pub fn window() -> Window {
        Window::default()
    }

    pub enum Raw {}

    impl Raw {
        pub fn enter(_: Link) -> std::io::Result<Self> {
            Err(std::io::ErrorKind::Unsupported.into())
        }

        pub fn paused(&self, _: impl FnOnce()) {
            match *self {}
        }
    }
}
