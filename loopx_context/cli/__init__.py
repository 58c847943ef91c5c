"""The command line: arguments in, text or JSON out. The logic lives elsewhere.

`main` starts `program`, which imports only the module of the command that was typed, and turns each failure into a
cause and a way out. A command calls one feature's code, and prints its report through `output`, which escapes users'
text and handles `--json`.
"""
