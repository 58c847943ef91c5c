"""Byte costs, and the scripted model and throwaway home behind `demo`, `doctor --live` and the tests."""
