"""The bridge's start. It is run by its path, with a request as its argument and the prompt on stdin."""

import gc
import os
import sys
from pathlib import Path


def main() -> int:
    environment = dict(os.environ)  # for the agent, before an import can add to it
    source = str(Path(__file__).parents[4])
    if source not in sys.path:  # frontier itself was found through PYTHONPATH, which is ignored here
        sys.path.insert(0, source)
    from frontier.agents.acp.wire import NO_SDK

    gc.disable()  # the SDK makes so many classes that searching them for cycles is a quarter of the start
    try:
        from frontier.agents.acp.bridge import supervisor
    except ImportError as error:
        print(f"The Agent Client Protocol's SDK does not load: {error}", file=sys.stderr)
        return NO_SDK
    gc.freeze()
    gc.enable()
    return supervisor.main(sys.argv[1], environment)


if __name__ == "__main__":
    sys.exit(main())
