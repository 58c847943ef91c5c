"""The command line: arguments in, text or JSON out. The logic lives elsewhere."""
