# Stands for each of git's hooks, and runs the project's own. It first refuses a change to a ref that is not the job's.

vet() {
    new=$1 ref=$2
    case $new in *[!0]*) ;; *) new= ;; esac # all zeros: it is being deleted
    case $ref in
    refs/stash | main-worktree/* | worktrees/*) refuse "$ref is the user's. Leave it as it is." ;;
    refs/bisect/* | refs/rewritten/* | refs/worktree/*) return ;;
    "refs/heads/$FRONTIER_BRANCH" | refs/remotes/*) [ -z "$new" ] || return ;;
    refs/*) ;;
    *) return ;; # HEAD and its like belong to the worktree
    esac
    # git does not always pass the old value.
    now=$("$core_git" rev-parse --quiet --verify "$ref" </dev/null)
    [ "$now" != "$new" ] || return
    # A ref that this worktree made is its own, until somebody else moves it.
    made=$FRONTIER_GIT_DIR/fence-made
    if [ -n "$now" ] && ! grep -qsxF "$now $ref" "$made"; then
        refuse "this job may not move or delete $ref. Commit on the branch that you were given."
    fi
    echo "$new $ref" >>"$made"
}

name=${0##*/}
if [ "$name" = reference-transaction ]; then
    updates=
    while read -r old value ref; do
        updates="$updates$old $value $ref
"
        if [ "$1" = prepared ]; then
            vet "$value" "$ref"
        fi
    done
elif [ "$name" = post-checkout ]; then
    case $1 in *[!0]*) ;; *) # it had no commit before: this job has added a worktree
        echo "$FRONTIER_GIT_DIR" >"$("$core_git" rev-parse --git-dir)/fence-maker"
    esac
fi

hook=$(unguarded "$core_git" rev-parse --git-path hooks)/$name
if [ ! -x "$hook" ]; then
    exit 0
elif [ "$name" = reference-transaction ]; then
    printf %s "$updates" | "$hook" "$@"
else
    exec "$hook" "$@"
fi
