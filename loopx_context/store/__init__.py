"""The files of the state directory. Each has one schema, and one module that owns it."""
