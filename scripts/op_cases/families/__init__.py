"""The recipes: a module for each section of docs/ops.md."""
