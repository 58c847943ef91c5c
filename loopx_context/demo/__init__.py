"""The demonstration, byte costs, and the real Codex in a throwaway home."""
