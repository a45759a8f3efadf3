"""Codex and pi, installed under .tools/ and pointed at a scripted model."""

import json
import subprocess
from pathlib import Path

from tests.support.environments import TOOLS

FOLDER = TOOLS / "peers"
PACKAGES = ("@openai/codex@0.177.3", "@mariozechner/pi-coding-agent@0.73.1")


def install():
    stamp, wanted = FOLDER / "packages.txt", "\n".join(PACKAGES)
    if not stamp.exists() or stamp.read_text() != wanted:
        FOLDER.mkdir(parents=True, exist_ok=True)
        npm = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", FOLDER]
        subprocess.run([*npm, *PACKAGES], check=True)
        stamp.write_text(wanted)


def codex(home, url):
    """Write its settings, and return the command that takes the task. Its sandbox is on."""
    settings = Path(home, ".codex/config.toml")
    settings.parent.mkdir()
    settings.write_text(
        'model = "gpt-4o"\nmodel_provider = "scripted"\n[model_providers.scripted]\n'
        f'name = "scripted"\nbase_url = "{url}"\nenv_key = "LLM_API_KEY"\n'
    )
    options = ["--json", "--skip-git-repo-check", "--sandbox", "workspace-write"]
    return [FOLDER / "node_modules/.bin/codex", "exec", *options]


def pi(home, url):
    """Likewise. It has no sandbox."""
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none"}
    settings = Path(home, ".pi/agent/models.json")
    settings.parent.mkdir(parents=True)
    models = {"scripted": {**provider, "models": [{"id": "gpt-4o"}]}}
    settings.write_text(json.dumps({"providers": models}))
    options = ["--offline", "--mode", "json", "--model", "scripted/gpt-4o", "--print"]
    return [FOLDER / "node_modules/.bin/pi", *options]
