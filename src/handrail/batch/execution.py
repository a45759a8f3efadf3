"""Doing one job: the clone, its setup, the agent's turn, the patch, verifying and grading."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from handrail.agent.commands import match_built_in, require_known_command
from handrail.agent.conversation import Conversation
from handrail.agent.events import Event, Notice, TransientEvent
from handrail.agent.models.choice import load_choice
from handrail.batch import trust
from handrail.batch.clone import Clone
from handrail.batch.job import OVER_BUDGET, UNSETTLED, Attempt, JobResult, JobStatus, Order, Report
from handrail.config.setup_scripts import scripts_in
from handrail.credentials.environment import model_keys
from handrail.credentials.key_redaction import redact_keys
from handrail.edits.files import walk
from handrail.errors import HandrailError
from handrail.guard.in_force import forget


class _Stopped(Exception):
    """The job has run out of time or of money."""


class Execution:
    """`publish` is given each event, and returns whether there is money left."""

    def __init__(self, order: Order, scratch: Path, publish: Callable[[Event], bool]) -> None:
        self._order, self._job, self._publish = order, order.job, publish
        self._deadline = time.monotonic() + order.timeout
        self._clone = Clone(scratch, order.origin, order.job, order.timeout)
        self._conversation = self._open(scratch)
        self._stopped: tuple[JobStatus, str] | None = None
        self._patch, self._verify_output = b"", ""
        self._out = scratch / "out"
        self._out.mkdir()
        self._result = JobResult(
            name=order.job.name, status="error", message="", commit=self._clone.commit
        )

    async def run(self) -> Report:
        async with self._conversation:
            try:
                await self._converse()
                if self._result.status not in UNSETTLED:
                    await self._verify()
                    await self._grade()
            except _Stopped as stopped:
                status, message = stopped.args
                self._result = replace(self._result, status=status, message=message)
            except (HandrailError, OSError) as error:
                self._result = replace(self._result, status="error", message=str(error))
        forget(str(self._clone.root))
        left = (path for path in walk(self._out) if not path.is_symlink())
        files = {str(path.relative_to(self._out)): path.read_bytes() for path in left}
        return Report(self._result, (), self._patch, self._verify_output, files)

    def _open(self, scratch: Path) -> Conversation:
        settings, trusted, root = self._order.settings, self._order.origin.trusted, self._clone.root
        replay = scratch / "replay.json"
        if settings.replay:
            replay.write_bytes(settings.replay)
        setup = settings.trust or settings.setup or trust.covers(trusted, root, setup=True)
        return Conversation(
            root,
            model=settings.model,
            base_url=settings.base_url,
            effort=settings.effort,
            replay=replay if settings.replay else None,
            trust=settings.trust or trust.covers(trusted, root, setup=setup),
            setup=setup,
            sandbox=settings.sandbox,
            network=settings.network,
            hidden=self._job.hidden,
            without_skills=self._job.without_skills,
            pass_env=settings.pass_env,
            max_steps=settings.max_steps,
            scratch=scratch,
            on_event=self._on_event,
        )

    async def _converse(self) -> None:
        conversation, task = self._conversation, self._job.task
        if built_in := match_built_in(task):
            raise HandrailError(f"/{built_in[1]} is built in, and is no task.")
        require_known_command(conversation, task, only_typos=len(task.split()) > 1)
        conversation.start()
        self._note(*(event.text for event in conversation.events if isinstance(event, Notice)))
        left = self._deadline - time.monotonic()
        await conversation.wait_for_model()  # a process's first job is not charged for this
        timer = asyncio.get_running_loop().call_later(left, self._time_out)
        if conversation.options.setup and conversation.project.setup_script:
            await conversation.run_setup()
            self._clone.leave_out_changes()
        elif not conversation.options.setup:
            for script in scripts_in(conversation.project):
                self._note(f"{script.name} is not trusted, so it did not run. Pass --trust.")
        self._raise_if_stopped()
        started = time.monotonic()
        end = await conversation.send(task)
        seconds = time.monotonic() - started
        timer.cancel()
        await conversation.end_session()
        self._result = replace(
            self._result,
            status=end.status,
            message=end.message,
            usage=conversation.usage,
            seconds=round(seconds, 3),
        )
        for name, problem in end.failed_servers.items():
            self._note(f"The MCP server {name} failed: {problem}")
        self._patch = self._without_keys(self._clone.patch())
        if end.status in ("paused", "interrupted"):
            self._raise_if_stopped()

    async def _verify(self) -> None:
        if self._job.verify is None:
            return
        self._clone.add(self._job.verify_files)
        done = await self._conversation.execute(self._job.verify, timeout=self._order.timeout)
        self._verify_output = done.stdout + done.stderr
        self._result = replace(self._result, verified=done.exit_code == 0)
        if done.exit_code is None:
            self._note(f"The verifying command was stopped after {self._order.timeout:g} s.")

    async def _grade(self) -> None:
        if grader := self._job.grader:
            attempt = Attempt(
                root=self._clone.root,
                result=self._result,
                events=self._conversation.events,
                patch=self._patch,
                verify_output=self._verify_output,
                ask=self._ask,
                out=self._out,
            )
            self._result = replace(self._result, grading=await grader(attempt))

    async def _ask(self, instructions: str, question: str, images: Sequence[str] = ()) -> str:
        self._raise_if_stopped()
        return await self._conversation.ask_model(instructions, question, images)

    def _without_keys(self, patch: bytes) -> bytes:
        """Redact the model's keys from the added lines alone, so that the patch still applies."""
        saved = load_choice()
        keys = model_keys(os.environ, saved.api_key if saved else None)
        text = re.sub(r"(?m)^\+.*", lambda line: redact_keys(line[0], keys), os.fsdecode(patch))
        if (redacted := os.fsencode(text)) != patch:
            self._note("The agent wrote the model's key to a file. The patch has it redacted.")
        return redacted

    def _on_event(self, event: Event) -> None:
        if not isinstance(event, TransientEvent) and not self._publish(event):
            self._stopped = "cost_limit", OVER_BUDGET
            # The reply is paid for, so its calls still run. A sub-agent cannot be paused.
            self._conversation.interrupt() if event.agent else self._conversation.pause()

    def _time_out(self) -> None:
        self._stopped = "timeout", f"Stopped at the limit of {self._order.timeout:g} s."
        self._conversation.interrupt()

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise _Stopped(*self._stopped)

    def _note(self, *texts: str) -> None:
        self._result = replace(self._result, notes=(*self._result.notes, *texts))
