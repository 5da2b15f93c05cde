//! Problems at a place in a file, as text, JSON, SARIF or GitHub annotations.
