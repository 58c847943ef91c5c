"""Reading the documents that a project offers. Nothing here writes."""
