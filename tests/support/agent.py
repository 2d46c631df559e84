"""A scripted agent. Its script is a JSON object from "role" or "role:ticket" to a list of shell snippets, one a call.

The last snippet repeats. One that prints no report gets its role's good report. See `Project.script`.
"""

import fcntl
import json
import os
import re
import sys

PRELUDE = r"""
commit() { git add -A; git diff --cached --quiet || git commit -qm "${1:-Work on $FRONTIER_TICKET}"; }
put() { mkdir -p "$(dirname "$1")" && printf '%s\n' "${2:-$FRONTIER_TICKET}" > "$1"; }
signal() { touch "$STAGE/signal-$1"; }
await() { n=0; until [ -e "$STAGE/signal-$1" ]; do n=$((n + 1)); [ $n -lt 3000 ] || exit 99; sleep 0.02; done; }
await_landed() { n=0; until git --git-dir="$STAGE/users-git" log main --format=%s | grep -q "^Merge ticket $1:"; do
  n=$((n + 1)); [ $n -lt 1200 ] || exit 99; sleep 0.05; done; }
latest() { git --git-dir="$STAGE/users-git" rev-parse main; }
report() { printf '%s\n' "$1"; exit 0; }
"""
DEFAULTS = {"worker": 'put "t$FRONTIER_TICKET.txt"; commit', "relay": "put relay.txt goal; commit"}


def main(stage):
    role, ticket, prompt = os.environ["FRONTIER_ROLE"], os.environ["FRONTIER_TICKET"], sys.stdin.read()
    lens = re.search(r"^## Your lens: (.*)", prompt, re.MULTILINE)
    who = f"{role}:{lens[1] if lens else ticket}"
    with open(f"{stage}/script.json") as file:
        script = json.load(file)
    with open(f"{stage}/calls.jsonl", "a+b") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        log.seek(0)
        *lines, unfinished = log.read().split(b"\n")
        log.truncate(log.tell() - len(unfinished))  # what an agent left that was killed as it wrote
        earlier = sum(json.loads(line)["who"] == who for line in lines)
        call = {"who": who, "role": role, "ticket": ticket, "prompt": prompt, "cwd": os.getcwd()}
        log.write(json.dumps(call | {"slot": os.environ["FRONTIER_SLOT"]}).encode() + b"\n")
    snippets = script.get(who) or script.get(role) or [DEFAULTS.get(role, ":")]
    if role == "judge":
        good = {"criteria": [{"n": n, "verdict": "met", "evidence": f"saw {n}"} for n in range(1, 60)]}
    elif role in ("reviewer", "lead"):
        rulings = [{"n": n, "verdict": "fixed", "evidence": f"saw {n}"} for n in range(1, 10)]
        good = {"verdict": "SHIP", "findings": [], "rulings": rulings}
    else:
        good = {"status": "done", "summary": f"Built {ticket}."}
    body = f"{PRELUDE}\n{snippets[min(earlier, len(snippets) - 1)]}\nreport '{json.dumps(good)}'"
    os.execve("/bin/sh", ["sh", "-ec", body], os.environ | {"STAGE": stage})


if __name__ == "__main__":
    main(sys.argv[1])
