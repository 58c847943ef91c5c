"""The path of one call, from a thread's state to the captures that it lacks.

`gather` does all the reading, and builds one `Situation`. `decide` is pure, and turns that into a `Decision`: captures
for the model, warnings for the user, and writes. `commit` applies the writes. `hook_call` takes a hook's event along
this path, and `deliver`, `status` and `doctor` use the same steps, so none can disagree with a hook. `lookup`,
`changes` and `progress` answer the commands that only ask. docs/internals.md follows one call through it all.
"""
