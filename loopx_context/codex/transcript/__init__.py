"""Reading Codex's transcripts: one file of JSON lines for each thread, which can grow to gigabytes.

`lines` picks out the lines that hold a word of interest, so most are never decoded. `schema` decodes one, `parse` turns
it into `records`, and `history` folds those into what the model holds. `replay` does all that for a file and those that
it continues, and goes on where it last stopped. `activity` tells what the user and the agent did. `summary` and
`stored` are for commands alone, and no hook imports them.
"""
