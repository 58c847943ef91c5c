"""The real Codex in a throwaway home with a scripted model, for `demo`, `doctor --live` and the tests."""
