import json
import re
from pathlib import Path

import pytest

import handrail.check
from handrail.check.catalogue import catalogue
from handrail.check.repairs import FILE_REPAIRS, TEXT_REPAIRS, frontmatter, hooks, json_syntax
from handrail.config.codes import CODES
from handrail.config.runtimes import RUNTIMES
from tests.support.files import write
from tests.support.hooks import example_files

WRONG = [entry for entry in catalogue().values() if entry.wrong]


def each(entries):
    return pytest.mark.parametrize("entry", entries, ids=[entry.code for entry in entries])


def lay_out(project, entry, files):
    write(project, example_files(entry, files))
    for path in files if entry.event else ():
        (project / path).chmod(0o755)


@each(WRONG)
def test_a_wrong_example_gets_its_code(entry, project, findings):
    lay_out(project, entry, entry.wrong)
    found = {(one.code, one.severity) for one in findings({}, *RUNTIMES)}
    assert (entry.code, entry.severity) in found


@each([entry for entry in WRONG if entry.right])
def test_a_right_example_is_clean(entry, project, findings):
    lay_out(project, entry, entry.right)
    found = findings({}, *RUNTIMES)
    assert [one for one in found if one.severity != "note" or one.code == entry.code] == []


@each([entry for entry in WRONG if entry.fixable])
def test_a_fixable_example_is_clean_once_fixed(entry, project, findings, fix, problems):
    lay_out(project, entry, entry.wrong)
    assert all(one.fixable for one in findings() if one.code == entry.code)
    fix()
    assert problems() == []
    assert entry.code not in [one.code for one in findings()]


def test_the_catalogue_holds_exactly_the_codes_that_are_reported():
    sources = "".join(p.read_text() for p in Path(handrail.check.__file__).parent.rglob("*.py"))
    ours = re.findall(r'(?:error|warning|note|report|Finding|\))\(\s*"([a-z]+-[a-z-]+)",', sources)
    assert set(catalogue()) == {*CODES, *ours}
    assert {code: catalogue()[code].severity for code in CODES} == {
        code: severity for code, (severity, _) in CODES.items()
    }
    fixable = {code for code, entry in catalogue().items() if entry.fixable}
    assert fixable == {*TEXT_REPAIRS, *FILE_REPAIRS}
    assert {*frontmatter.REPAIRS, *hooks.REPAIRS, *json_syntax.REPAIRS} == TEXT_REPAIRS


def test_the_reference_page_is_what_explain_prints(handrail):
    page = (Path(__file__).parents[2] / "docs/codes.md").read_text()
    generated = handrail("explain", "--format", "markdown").stdout
    assert page == generated, "run: handrail explain --format markdown > docs/codes.md"


def test_explain_shows_the_cause_and_both_examples(handrail):
    shown = handrail("explain", "matcher-never-matches").stdout
    assert "case-sensitive" in shown
    assert shown.index('"Bash"') < shown.index('"terminal"')
    listed = json.loads(handrail("explain", "--format", "json").stdout)["codes"]
    assert [entry["code"] for entry in listed] == list(catalogue())


def test_explain_suggests_a_code(handrail):
    result = handrail("explain", "script-mising")
    assert (result.returncode, "did you mean script-missing?" in result.stderr) == (2, True)
