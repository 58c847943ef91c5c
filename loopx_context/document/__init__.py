"""The parser of plans."""
