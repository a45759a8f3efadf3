"""The models of one conversation: the current one, those of sub-agents, and their keys."""

from collections.abc import Mapping
from pathlib import Path

from handrail.agent.models.base import Model
from handrail.agent.models.choice import (
    ModelChoice,
    choose_model,
    resolve_endpoint,
    subagent_choice,
)
from handrail.agent.models.remote import RemoteModel
from handrail.agent.models.replay import ReplayModel
from handrail.agent.options import ConversationOptions
from handrail.credentials.environment import model_keys
from handrail.errors import HandrailError


class ModelPool:
    current: Model

    def __init__(
        self, options: ConversationOptions, environment: Mapping[str, str], replay: Path | None
    ) -> None:
        self.keys = set(model_keys(environment, None))
        self.is_replay = replay is not None
        self._options, self._environment = options, environment
        self._choices: list[ModelChoice] = []  # the latest first
        self._opened: dict[ModelChoice, Model] = {}
        if replay:
            self.current = ReplayModel(replay)
        else:
            self.switch(None)

    def switch(self, model: str | ModelChoice | None) -> None:
        """Make a model the current one. None stands for what the settings choose by now."""
        choice = model if isinstance(model, ModelChoice) else self._choose(model)
        self.current, self.is_replay = self._open(choice), False
        self._choices.insert(0, choice)

    def named(self, name: str) -> Model:
        """Return the model that a sub-agent asks for. A replay stands in for every model."""
        return self.current if self.is_replay else self._open(self._choose(name))

    async def close(self) -> None:
        for model in self._opened.values():
            await model.close()

    def _choose(self, name: str | None) -> ModelChoice:
        """Choose a model, with the URL and key that its provider last had here."""
        if self.is_replay:
            raise HandrailError("The model is replayed, so it cannot be switched.")
        if name is not None:
            return subagent_choice(self._choices[0], name, *self._choices[1:])
        given = self._options.model, self._options.base_url, self._options.api_key
        return choose_model(*given, environment=self._environment)

    def _open(self, choice: ModelChoice) -> Model:
        if choice not in self._opened:
            self._opened[choice] = RemoteModel(resolve_endpoint(choice, self._environment))
            self.keys |= model_keys({}, choice.api_key)
        return self._opened[choice]
