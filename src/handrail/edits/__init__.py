"""Planned, atomic changes to a user's files: make a `Plan`, show its `diff`, `apply` it."""

from handrail.edits.commit import apply
from handrail.edits.files import Change, File
from handrail.edits.json_file import edit_json, read_json, write_json
from handrail.edits.plan import Plan
from handrail.edits.preview import diff
from handrail.edits.writing import rewrite

__all__ = [
    "Change",
    "File",
    "Plan",
    "apply",
    "diff",
    "edit_json",
    "read_json",
    "rewrite",
    "write_json",
]
