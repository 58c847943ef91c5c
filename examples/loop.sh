#!/bin/sh
# Works through a plan in one Codex thread, for at most ten turns. Usage: loop.sh PLAN.md
set -eu
plan=$1
for _ in 1 2 3 4 5 6 7 8 9 10; do
  grep -q -e '- \[ \]' -- "$plan" || break
  loopx-context deliver --sandbox workspace-write --prompt "Do the next open task of the Goal, then tick it." -- "$plan"
done
loopx-context review --prompt "Check the code against the Goal. What is missing?"
loopx-context deliver --prompt "Mend what the review found."
