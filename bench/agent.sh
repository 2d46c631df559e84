#!/bin/sh
# The scripted agent. frontier runs it as a command; two peers find it on PATH as `claude`, and
# LaneGate calls it with `work` or `review`.
# A worker sleeps for as long as seconds/ID says, writes one file and commits it. Other roles agree, after their own seconds.
# If there is a file `shared`, every worker also adds a line to the file that it names.
# If there is a folder `new-tests`, it also adds the test in new-tests/ID to the file named on its first line.
set -eu
[ "${1:-}" != --version ] || { echo 2.0.0; exit; }

pause() { [ ! -e "seconds/$1" ] || sleep "$(cat "seconds/$1")"; }

case ${1:-} in work | review) role=lanegate-$1 ;; *) role=${FRONTIER_ROLE:-peer} ;; esac
result='"type": "result", "subtype": "success", "is_error": false, "result"'

case $role in
judge)
    pause judge
    ruling='{"n": 1, "verdict": "met", "evidence": "The file is there."}'
    # After a conflict it rules on the other tickets too.
    [ ! -e shared ] || ruling=$(seq -s , -f '{"n": %g, "verdict": "met", "evidence": "The file is there."}' 99)
    echo "{\"criteria\": [$ruling]}"
    exit
    ;;
resolver)
    grep -v '^[<=>]\{7\}' "$(cat shared)" >resolved
    mv resolved "$(cat shared)"
    echo '{"status": "done"}'
    exit
    ;;
reviewer | lead) pause reviewer; echo '{"verdict": "SHIP", "findings": []}'; exit ;;
lanegate-review)
    pause judge
    printf '{%s: "%s"}\n' "$result" '{\"verdict\": \"approved\", \"summary\": \"ok\", \"findings\": \"\"}'
    exit
    ;;
lanegate-work)
    pause setup
    id=${PWD##*-0} reply="{$result: \"done\"}"
    ;;
peer)
    pause setup # each agent installs for itself
    # ralphy-cli gives the prompt as an argument, and ralph-tui on stdin.
    case $* in *"TASK: "*) prompt=$* ;; *) prompt=$(cat) ;; esac
    id=$(printf '%s\n' "$prompt" | sed -nE 's/^(TASK|## Your Task): .*Part ([0-9]+).*/\2/p')
    reply='{"type": "result", "result": "<promise>COMPLETE</promise>"}'
    ;;
*) id=$FRONTIER_TICKET reply='{"status": "done"}' ;;
esac

pause "$id"
echo "$id" >"part-$id.txt"
[ ! -e shared ] || { echo "Part $id" >>"$(cat shared)"; git add "$(cat shared)"; }
if [ -e "new-tests/$id" ]; then
    tail -n +2 "new-tests/$id" >>"$(head -n 1 "new-tests/$id")"
    git add --update
fi
git add "part-$id.txt"
git commit -qm "Add part $id"
echo "$reply"
