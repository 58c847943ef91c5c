"""The path of one call: survey (all reads), the decision, a carrier, and commit (all writes)."""
