//! What an agent sees, through MCP and the command line.
