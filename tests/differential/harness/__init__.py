"""The differential harness. See ../README.md."""
