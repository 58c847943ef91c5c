"""The working thread of a project: delivering to it, parking it for a review, and returning to it."""
