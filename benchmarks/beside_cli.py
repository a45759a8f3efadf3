"""Running Handrail and the OpenHands CLI under the same conditions."""

import compileall
import subprocess
import sys
from pathlib import Path

import handrail
from conformance.reference import CLI, isolated
from tests.support.loopback import UNSHARE, bring_up_loopback


def programs():
    """Ours and theirs. The CLI calls out at launch, so the benchmark goes on with only loopback."""
    theirs = CLI.program("openhands")  # built while there is still a network
    if "--inside" not in sys.argv:
        compileall.compile_dir(Path(handrail.__file__).parent, quiet=1)
        compile_theirs = [CLI.program(), "-m", "compileall", "-qq", theirs.parents[1] / "lib"]
        subprocess.run(compile_theirs, capture_output=True, check=False)
        again = [*sys.orig_argv, "--inside"]
        sys.exit(subprocess.call([*UNSHARE, *again]))
    bring_up_loopback()
    return [str(Path(sys.executable).with_name("handrail")), "run"], [str(theirs)]


def environment(home, model):
    llm = {"LLM_MODEL": "openai/gpt-4o", "LLM_BASE_URL": model.base_url, "LLM_API_KEY": "none"}
    return isolated(home) | llm
