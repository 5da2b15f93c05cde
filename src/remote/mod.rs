//! Runs on another machine, over ssh.
