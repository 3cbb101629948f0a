"""Safe writing, tables, the console and model folders."""
