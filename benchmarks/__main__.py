"""Every benchmark, one after another. Anything else running on the machine spoils the figures."""

import subprocess
import sys

TOPICS = (
    "agent",
    "terminal",
    "checking",
    "recording",
    "guard",
    "web",
    "big_tree",
    "server",
    "batch",
)

failed = []
for topic in sys.argv[1:] or TOPICS:
    print(f"\n# {topic}", flush=True)
    if subprocess.call([sys.executable, "-u", "-m", f"benchmarks.{topic}"]):
        failed.append(topic)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
