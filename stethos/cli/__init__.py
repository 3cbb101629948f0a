"""The `stethos` command: each subcommand parses, calls and prints."""
