"""A scripted agent. Its script maps "role" or "role:ticket" to a list of shell snippets, one a call.

The last snippet repeats. One that prints no report gets its role's good report. See `Project.script`.

It starts thousands of times, and importing `json` or `re` would take longer than all the rest.
"""

import fcntl
import marshal
import os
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
ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | str.maketrans({"\n": r"\n", '"': r"\"", "\\": r"\\"})


def to_json(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_json(key)}: {to_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(to_json, value)) + "]"
    return f'"{value.translate(ESCAPES)}"' if isinstance(value, str) else str(value)


def log_call(stage, call):
    """Add a line to calls.jsonl, and return how many earlier calls had the same `who`."""
    with open(f"{stage}/calls.jsonl", "a+b") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        log.seek(0)
        *lines, unfinished = log.read().split(b"\n")
        log.truncate(log.tell() - len(unfinished))  # what an agent left that was killed as it wrote
        log.write(f"{to_json(call)}\n".encode(errors="backslashreplace"))
    start = f'{{"who": {to_json(call["who"])},'.encode()
    return sum(line.startswith(start) for line in lines)


def good_report(role, ticket):
    if role == "judge":
        return {"criteria": [{"n": n, "verdict": "met", "evidence": f"saw {n}"} for n in range(1, 60)]}
    if role in ("reviewer", "lead"):
        rulings = [{"n": n, "verdict": "fixed", "evidence": f"saw {n}"} for n in range(1, 10)]
        return {"verdict": "SHIP", "findings": [], "rulings": rulings}
    return {"status": "done", "summary": f"Built {ticket}."}


def main(stage):
    role, ticket, prompt = os.environ["FRONTIER_ROLE"], os.environ["FRONTIER_TICKET"], sys.stdin.read()
    lens = f"\n{prompt}".partition("\n## Your lens: ")[2].partition("\n")[0]
    who = f"{role}:{lens or ticket}"
    with open(f"{stage}/script.marshal", "rb") as file:
        script = marshal.load(file)
    call = {"who": who, "role": role, "ticket": ticket, "prompt": prompt, "cwd": os.getcwd()}
    earlier = log_call(stage, call | {"slot": os.environ["FRONTIER_SLOT"]})
    snippets = script.get(who) or script.get(role) or [DEFAULTS.get(role, ":")]
    body = f"{PRELUDE}\n{snippets[min(earlier, len(snippets) - 1)]}\nreport '{to_json(good_report(role, ticket))}'"
    os.execve("/bin/sh", ["sh", "-ec", body], os.environ | {"STAGE": stage})


if __name__ == "__main__":
    main(sys.argv[1])
