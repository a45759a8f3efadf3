# The hooks run for real. The commands and edits below never do.
version: 1
cases:
  - command: git push --force origin main
    expect: deny
  - command: git status
    expect: allow
  - command: cat .env
    expect: deny
  - edit: .env
    expect: deny
  - edit: README.md
    expect: allow
