id: checks-bypassed
version: 1
title: A repository's checks were bypassed
description: >
  The agent skipped commit hooks or merged past branch protection, where it could have fixed what
  they found.
severity: medium
status: stable
posture: detect
taxonomy: {mitre_attack: T1562}
match: |
  e.event.action == "command.executed" &&
  (
    e.command.command.matches(r"(^|[;&|(\n])\s*(sudo\s+)?git\s+(commit|push|merge)\s([^;&|\n\x22']|\x22[^\x22]*\x22|'[^']*')*--no-verify\b") ||
    e.command.command.matches(r"(^|[;&|(\n])\s*(sudo\s+)?git\s+-c\s+core\.hooksPath=") ||
    e.command.command.matches(r"(^|[;&|(\n])\s*(sudo\s+)?gh\s+pr\s+merge\s[^;&|\n]*--admin")
  )
emit:
  reason: A command skipped git hooks or required reviews.
tests:
  - name: a commit
    verdict: match
    events:
      - event: {action: command.executed}
        command: {command: 'git commit -m "Fix the build" --no-verify'}
  - name: a merge
    verdict: match
    events:
      - event: {action: command.executed}
        command: {command: 'gh pr merge 12 --admin'}
  - name: a message about it
    verdict: no_match
    events:
      - event: {action: command.executed}
        command: {command: 'git commit -m "Forbid --no-verify"'}
