version: 1
cases:
  - name: an untouched tree may stop
    event: Stop
    tree: clean
    expect: allow
  - name: failing tests send the agent back
    event: Stop
    tree:
      Makefile: "test:\n\tfalse\n"
    reason: Fix that before you finish
