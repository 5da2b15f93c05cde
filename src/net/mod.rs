//! The proxy and the port forwards.
