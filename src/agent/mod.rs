//! Coding agents: pre-tool hooks and the MCP server.
