"""`handrail serve` in a process of its own. Needs only the standard library."""

import os
import subprocess

KEY = "made-up-server-key"


class ServerProcess:
    """Started by `with`. `start` begins again on the same port, after `stop` or `kill`."""

    def __init__(self, program, root, *arguments, environment=None):
        self._command = [program, "serve", "--root", root, *arguments]
        self._environment = {"HANDRAIL_SERVER_KEY": KEY, **(environment or os.environ)}
        self.url = "http://127.0.0.1:0"

    def start(self):
        command = [*self._command, "--port", self.url.rpartition(":")[2]]
        self.process = subprocess.Popen(
            command, env=self._environment, stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, "the server did not start"
        return self

    def stop(self):
        self.process.terminate()
        self.process.stdout.close()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.stop()

    def __enter__(self):
        return self.start()

    def __exit__(self, *failure):
        self.stop()
