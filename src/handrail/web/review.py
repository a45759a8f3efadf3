"""Check a project for the Configuration page, keeping what `handrail check` would leave out."""

from dataclasses import dataclass, replace
from pathlib import Path

from handrail.check import baseline
from handrail.check.checker import check
from handrail.check.findings import Finding, Report
from handrail.check.settings import NAME, Settings, read_settings
from handrail.config.reader import Reader
from handrail.config.runtimes import HANDRAIL
from handrail.errors import HandrailError


@dataclass(frozen=True, slots=True)
class Review:
    report: Report  # with every finding that is not ignored, the user's own files' too
    counted: list[Finding]
    excuses: dict[Finding, str]  # why each of the others does not count
    problems: list[str]  # with the settings or the baseline, which then do not apply


def review(root: Path, reader: Reader) -> Review:
    settings, problems = Settings(), []
    try:
        settings = read_settings(root)
    except (HandrailError, OSError) as error:
        problems.append(f"{NAME} does not apply until this is fixed: {error}")
    runtimes = tuple(dict.fromkeys([HANDRAIL.name, *settings.runtimes]))
    report = check(root, replace(settings, runtimes=runtimes, user_files=True), reader)
    chosen = set(runtimes if settings.runtimes == Settings().runtimes else settings.runtimes)
    relevant = counted = tuple(each for each in report.findings if chosen & set(each.runtimes))
    try:
        if (accepted := root / baseline.NAME).exists():
            counted = baseline.subtract(replace(report, findings=relevant), accepted).findings
    except (HandrailError, OSError) as error:
        problems.append(f"The baseline does not apply: {error}")
    excuses = dict.fromkeys(set(report.findings) - set(relevant), "in a runtime that is left out")
    excuses |= dict.fromkeys(set(relevant) - set(counted), "accepted in the baseline")
    return Review(report, list(counted), excuses, problems)
