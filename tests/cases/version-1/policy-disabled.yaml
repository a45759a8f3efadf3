version: 1
rules:
  - path: app/[id]/**
