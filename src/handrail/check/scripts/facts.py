"""Facts about what a hook's code does, in the same terms for every language.

A reader records a fact only when it is sure of it. What it cannot follow it leaves out, or marks
as unknown, so that the rules err on the side of silence.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from handrail.check.findings import Place

Language = Literal["sh", "bash", "python", "javascript"]
# What a script does when a command fails. It is "dismissed" by the likes of `|| true`.
Failure = Literal["ends", "tested", "dismissed", "ignored"]
KeyPath = tuple[str, ...]  # a path into the payload; () is all of it

UNKNOWN = "\ufffc"  # stands in a string for a part that only running could tell


@dataclass(frozen=True, slots=True)
class Source:
    """Code to analyse, and where it starts."""

    text: str
    language: Language
    start: Place
    one_line: bool = False  # it sits in a JSON string, so its line breaks are not the file's

    def at(self, row: int) -> Place:
        return self.start if self.one_line else Place(self.start.path, self.start.line + row)


@dataclass(frozen=True, slots=True)
class Mention:
    place: Place
    text: str


@dataclass(frozen=True, slots=True)
class Mistake:
    """A syntax error, and the status with which its interpreter exits."""

    place: Place
    text: str
    status: int


@dataclass(frozen=True, slots=True)
class Read:
    place: Place
    field: KeyPath


@dataclass(frozen=True, slots=True)
class Exit:
    place: Place
    status: int | None  # None: computed
    branch: str | None  # the code of the condition that it sits in; None: always reached
    raised: str | None = None  # the statement, if it is an exception that nothing catches
    bare: bool = False  # it names no status, and so takes that of the command before it


@dataclass(frozen=True, slots=True)
class Reply:
    """An object that the code builds. Nested keys are dotted; values are lower-case text."""

    place: Place
    fields: Mapping[str, str]
    always: bool = False  # printed on every run that gets this far
    defect: str | None = None  # why it does not reach stdout as JSON
    beside: Mention | None = None  # a command that prints on stdout in the same run


@dataclass(frozen=True, slots=True)
class Command:
    """A program that a shell starts, which is not the user's own code."""

    place: Place
    line: str  # its words, expanded
    folder: Path | None
    failure: Failure


@dataclass(frozen=True, slots=True)
class Call:
    """Another program that a shell starts: a file, or code given inline."""

    place: Place
    target: Path | Source
    written: str = ""
    interpreter: str | None = None  # None: the file is executed directly
    folder: Path | None = None  # its working directory
    stdin: KeyPath | None = None  # the part of the payload that it is fed
    sets_status: bool = False  # its exit status becomes the caller's
    status_discarded: bool = False  # the caller throws its exit status away
    shares_stdout: bool = False  # its stdout is the caller's
    always: bool = False
    optional: bool = False  # the caller tests for it, or makes it
    from_heredoc: bool = False
    arguments: tuple[str, ...] = ()


@dataclass(slots=True)
class Facts:
    reads: list[Read] = field(default_factory=list)
    variables: list[Mention] = field(default_factory=list)  # used with no fallback
    compared: list[Mention] = field(default_factory=list)  # strings that a value is tested against
    paths: list[Mention] = field(default_factory=list)
    exits: list[Exit] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    plain_output: list[Mention] = field(default_factory=list)  # plain text always printed on stdout
    output: list[Mention] = field(default_factory=list)  # commands that may print such text
    # For each command that may print, the indexes of the replies that its output would join.
    joined_replies: dict[Mention, list[int]] = field(default_factory=dict)
    printing_functions: list[str] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    exports: list[Mention] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    last_commands: list[Mention] = field(default_factory=list)
    stdin_reads: list[Place] = field(default_factory=list)
    repeated_stdin_reads: list[Place] = field(default_factory=list)  # after it was used up
    stdin_heredocs: list[Place] = field(default_factory=list)  # which displace the payload
    discarded_denials: list[Place] = field(default_factory=list)  # calls whose exit 2 is lost
    bashisms: list[Mention] = field(default_factory=list)
    syntax_errors: list[Mistake] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    incomplete: bool = False  # some code that may answer for the hook was not read

    def put_beside(self, output: Mention) -> None:
        """Note that `output` shares stdout with the replies that it joins."""
        for index in self.joined_replies.get(output, ()):
            self.replies[index] = replace(self.replies[index], beside=output)

    def mentions(self, word: str) -> bool:
        return any(word in text for text in self.code)
