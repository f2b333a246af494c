"""Opens a shell, or runs the given command, with the current folder's scripted_replies.py in place of OpenAI."""

import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

from crewq.testing import ScriptedModel

REPLIES = Path("scripted_replies.py")


def main(command: list[str]) -> int:
    if not REPLIES.is_file():
        sys.exit(f"There is no {REPLIES} here. Change to an example's folder first.")
    # Ctrl-C is for the command. SIG_IGN would be inherited; a handler is not.
    signal.signal(signal.SIGINT, lambda *_: None)
    # A fleet's workers would call their own provider, so the commands stay embedded.
    env = {name: value for name, value in os.environ.items() if name != "CREWQ_REDIS_URL"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"

    with ScriptedModel() as model:
        runpy.run_path(str(REPLIES))["script"](model)
        if not command:
            print(f"In this shell, {REPLIES} answers for openai/ models. Leave it with `exit`.", file=sys.stderr)
            # A user's start-up files could put another python on PATH, or the real provider back.
            command, env["PS1"] = ["bash", "--norc"], "(scripted) $ "
        try:
            return subprocess.run(command, env=env | model.env).returncode
        except OSError as error:
            sys.exit(f"Cannot run {command[0]}: {error.strerror}.")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
