//! The path as far as the verdict, and its approval.
