"""Which Goals a project has, and what they say now."""
