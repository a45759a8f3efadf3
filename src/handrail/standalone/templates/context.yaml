version: 1
cases:
  - name: the agent is told the state of the project
    prompt: Where were we?
    context: State of the project
