"""The state directory, whose files docs/storage.md lists.

Each kind of file is a `Table` of typed records, declared beside its record in the feature that owns it. `State` reads
and writes the rows of any table. Code that must not write, such as the decision, describes a `Write` as a plain value,
and `State.apply` carries it out. Only what no single feature owns is declared here: copies of texts, and the journal.
"""
