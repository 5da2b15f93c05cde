//! Claude Code, Codex, Gemini CLI, LangChain and LlamaIndex. `scripts/test --slow` installs them.

#[path = "../common/mod.rs"]
mod common;

mod hooks;
mod mcp_server;
mod real;
mod recipes;
mod whole;
