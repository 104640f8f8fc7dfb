"""The commands, by family. Each imports what it needs only when it runs, and returns its exit code."""
