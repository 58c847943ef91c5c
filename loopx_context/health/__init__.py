"""The tool explaining itself: what threads hold (`status`), what was sent (`log`), and what is wrong (`doctor`).

Each builds a report, which `cli` prints as text or JSON. They take the same steps as a hook, gather and decide, but
send nothing. The journal only says where to look: `audit` confirms each delivery in the thread's own transcript.
"""
