"""Repairs of the findings that have one right answer."""

import re

from handrail.check.findings import Finding

# The codes are listed apart from their repairs so that most checks import none of those.
TEXT_REPAIRS = {
    *("json-invalid", "json-repeated-key", "mcp-no-wrapper", "variable-unset"),
    *("hooks-unknown-event", "hooks-duplicate-event", "hooks-event-beside-wrapper", "hooks-shape"),
    *("hooks-flat-entry", "hooks-unknown-key", "hooks-unknown-type", "hooks-field-invalid"),
    *("hooks-value-coerced", "matcher-never-matches", "matcher-without-tool"),
    *("frontmatter-invalid", "field-invalid", "skill-name-mismatch", "skill-triggers-invalid"),
    "agent-unknown-tool",
}
ENCODING_REPAIRS = {"json-bom", "frontmatter-bom", "file-encoding", "script-encoding"}
FILE_REPAIRS = {*ENCODING_REPAIRS, "script-not-executable", "script-line-ends", "skill-nested"}
# These change no name or place, so they are safe in files that Claude Code reads too.
NEUTRAL_REPAIRS = {
    *(*ENCODING_REPAIRS, "script-not-executable", "script-line-ends", "json-invalid"),
    *("frontmatter-invalid", "field-invalid", "skill-triggers-invalid"),
}
# What a skill may need, in this order, once its frontmatter is read.
SKILL_REPAIRS = (
    "frontmatter-invalid",
    "field-invalid",
    "skill-triggers-invalid",
    "skill-name-mismatch",
)


def repaired_text(text: str, finding: Finding) -> str:
    """Return a file's text with the finding repaired, or unchanged if that cannot be done."""
    suffix, repair = finding.path.suffix.lower(), None
    if suffix == ".md":
        from handrail.check.repairs import frontmatter

        repair = frontmatter.REPAIRS.get(finding.code)
    elif suffix == ".json":
        from handrail.check.repairs import hooks, json_syntax

        repair = (json_syntax.REPAIRS | hooks.REPAIRS).get(finding.code)
    repaired = repair(text, finding) if repair else text
    return repaired if _undecodable_bytes(repaired) == _undecodable_bytes(text) else text


def _undecodable_bytes(text: str) -> list[str]:
    return [] if text.isascii() else sorted(re.findall("[\udc80-\udcff]", text))
