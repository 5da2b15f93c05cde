//! The hash-chained log of runs.
