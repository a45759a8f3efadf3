import pytest

from handrail.check.checker import check
from handrail.check.fix import plan_repairs
from handrail.check.settings import Settings
from handrail.edits import apply
from tests.support.files import write


@pytest.fixture
def findings(project):
    """Writes the files and returns all the findings, for both OpenHands runtimes by default."""

    def run(files=None, *runtimes):
        write(project, files or {})
        return check(project, Settings(runtimes) if runtimes else Settings()).findings

    return run


@pytest.fixture
def problems(findings):
    """The same, but only the codes of errors and warnings."""
    return lambda *given: [one.code for one in findings(*given) if one.severity != "note"]


@pytest.fixture
def fix(project):
    """Writes the files and repairs them. A second run must find nothing to do."""

    def run(files=None):
        write(project, files or {})
        apply(plan_repairs(project, Settings()))
        assert not plan_repairs(project, Settings())

    return run
