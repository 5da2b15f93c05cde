//! Plans and supervises a sandbox.
