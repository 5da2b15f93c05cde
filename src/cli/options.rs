//! The options that shape a policy.
