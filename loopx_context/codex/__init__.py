"""All that we know about Codex: where it keeps its files, and the three ways in which we meet it.

`transcript` reads what a thread has recorded, which is our evidence of what its model holds. `hooks` is how Codex calls
us, and `server` is how our commands call Codex. Nothing here decides what to send.

The code relies on the following, little of which Codex documents. It was observed on Linux with the real binary and a
scripted model, on 0.154.0, 0.169.0 and 0.177.3, though not every item on each. After upgrading Codex, `loopx-context
doctor --live` checks the main path, and `CODEX_BIN=… ./run test -m codex` most of the rest.

Hooks. Codex:

- Passes a hook's `additionalContext` to the model unchanged, as a `developer` message. So loopx-context can verify
  each text by its hash.
- Cuts the middle out of that text beyond 10,000 bytes, and still reports success, unless the hook has
  `additionalContextLimit: 0`. So loopx-context sets that limit, and checks the whole text and not just its end.
- Ignores that setting before 0.154.0, and there runs the hook after a compaction a turn late. So loopx-context
  refuses those versions.
- Blocks your prompt if its hook exits with 2, as Python does when a file is missing. So loopx-context ends the
  command with `|| true`.
- Runs parallel tool calls' hooks at once, so none sees another's text. So loopx-context lets the first one take a
  short lease on the text.
- Gives a tool hook that call's folder as `cwd`, from 0.169.0. The hook's process still runs in the thread's folder.
  So loopx-context never chooses the project by a tool hook's `cwd`.
- Gives subagents and reviewers their parent's `session_id`. So loopx-context tells threads apart by their
  transcripts.
- Runs no prompt hook in a `/goal` run, no start hook after a subagent's compaction, and no hook for `write_stdin`. So
  loopx-context delivers at tool calls too, and has known gaps.
- Runs hooks outside the sandbox, in your account's shell, with the environment of the server and not of your
  terminal. So loopx-context lets no project file add to what you registered, and puts the state directory into the
  command.
- Treats a hook's output as plain text if the shell printed something first. So loopx-context then replies in plain
  text.
- Shows a hook's `systemMessage` to you alone, and not at all in `codex exec`. So loopx-context warns the model by a
  notice, and has `status --check` for scripts.

Trust. Codex:

- Runs a hook only if `config.toml` has the hash of its definition, and silently skips a changed one. So loopx-context
  keeps each released hook command working.
- Stores that hash under the hook's position in the file. So loopx-context appends its hooks, and moves your other
  hooks' trust when it removes its own.
- Stops trusting a plugin when any of its files changes. So loopx-context changes the plugin only to add a hook event.

Compactions and transcripts. Codex:

- Drops all hook text at a compaction, and runs `SessionStart` before the next request. So loopx-context sends the
  full text then.
- May run that hook twice, or give it the source `resume`. So loopx-context asks the transcript what is held, and not
  the event.
- Writes each hook's text and each compaction to the transcript before the next hook runs. So loopx-context learns
  what was sent from the transcript, and from its own memory only where that is absent or behind.
- Carries on if it cannot write the transcript. So loopx-context distrusts one that lacks the current turn, and notes
  each compaction at `PostCompact`.
- Starts a new file for a fork or a revert, which only points into the old one. So loopx-context follows that pointer.
- Has, on 0.154.0 under load, kept reverted turns in the model's history. So loopx-context sends the full text if that
  could matter.
- May quote a capture in its summary, as a `user` message. So loopx-context counts only `developer` messages.
- Compacts at a limit that no hook is told. So loopx-context recognises a loop by its signs.
- Records the provider's token count for each whole request. So loopx-context measures bytes per token on a thread's
  first request.
- Compresses and archives old transcripts. So loopx-context reads those too, for `status` and `log`.
- Records the diff of each patch, but not what a shell command wrote. So loopx-context has the authors `agent` and
  `probably-agent`.
- Records a plan that Plan mode proposes, but not its approval. The menu only sends a fixed prompt. So loopx-context
  recognises those prompts.

The app-server. Codex:

- Confirms `thread/inject_items` before the text is saved if a turn is running, and adds it twice if asked twice. So
  loopx-context injects only between turns, and reads the transcript back.
- Lets one process at a time write to a thread. So loopx-context goes through the daemon if that has the thread open.
- May widen the sandbox at a resume or fork, and takes a fork's model from the current config. So loopx-context passes
  the thread's own settings, and checks the reply.
- Replaces a permission profile, deny rules included, when given a sandbox mode. So loopx-context gives a reviewer a
  read-only profile with your deny rules.
- Starts turns by itself when it resumes a thread with an active `/goal`. So loopx-context turns `/goal` off in the
  threads that it loads.
- Sends a client the approval requests of other threads, and takes the first answer. So loopx-context answers only
  those of its own turn.
- Keeps an item id that starts with `loopx:` in the transcript, and hides it from the provider. So loopx-context marks
  review answers that way.

Codex has two other ways to add text. `developerInstructions` replaces your own instructions, and a new value shows
only after the next compaction. A turn's `additionalContext` is cut at about 4,000 bytes an entry up to 0.169.0, and
is open only to the program that starts the turn.
"""
