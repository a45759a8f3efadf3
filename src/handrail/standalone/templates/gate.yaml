version: 1
cases:
  - name: passing tests let the agent stop
    event: Stop
    tree:
      Makefile: "test:\n\ttrue\n"
    expect: allow
  - name: failing tests send the agent back
    event: Stop
    tree:
      Makefile: "test:\n\tfalse\n"
    reason: Fix that before you finish
