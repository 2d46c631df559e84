# Stands for git. It gives the worktree a stash of its own, and refuses what would do harm unseen by the hook.

# The user's git may be a wrapper that looks for git on PATH, and so leads back here.
git=$users_git
[ -z "$FRONTIER_IN_GIT" ] || git=$core_git
export FRONTIER_IN_GIT=1

# Find the command. $options are git's own, which come before it.
command= options=0 is_value=
for arg; do
    if [ -n "$is_value" ]; then
        is_value=
    else
        case $arg in
        -C | -c | --git-dir | --work-tree | --namespace | --config-env | --attr-source) is_value=1 ;;
        -*) ;;
        *) command=$arg && break ;;
        esac
    fi
    options=$((options + 1))
done

# `locate FLAG "$@"` asks rev-parse about the repository that the command line is aimed at, or about $place from there.
place=
locate() (
    flag=$1 n=0
    shift
    for arg; do
        [ $n -gt 0 ] || set --
        [ $n -lt $options ] || break
        set -- "$@" "$arg"
        n=$((n + 1))
    done
    exec "$core_git" "$@" -C "$place" rev-parse --path-format=absolute "$flag" 2>/dev/null
)

in_own_worktree() { [ "$(locate --git-dir "$@")" -ef "$FRONTIER_GIT_DIR" ]; }
in_this_repository() { [ "$(locate --git-common-dir "$@")" -ef "$common" ]; }

# For `worktree remove` and `worktree move`. The hook notes who made each one.
names_a_worktree_of_its_own() (
    n=0
    for arg; do
        n=$((n + 1))
        case $arg in -*) continue ;; esac
        [ $n -le $((options + 2)) ] || [ -n "$place" ] || place=$arg
    done
    [ "$(cat "$(locate --git-dir "$@")/fence-maker" 2>/dev/null)" = "$FRONTIER_GIT_DIR" ]
)

# Runs git on the worktree's files and index, in a git directory whose only ref is the private stash.
privately() (
    own=$FRONTIER_GIT_DIR
    dir=$own/fence-stash
    if [ ! -f "$dir/config" ]; then
        mkdir -p "$dir/info" "$dir/logs" "$own/fence-refs" "$own/fence-logs-refs" || exit
        ln -sfn ../fence-refs "$dir/refs"
        ln -sfn ../../fence-logs-refs "$dir/logs/refs"
        ln -sfn ../../info/sparse-checkout "$dir/info/sparse-checkout"
        ln -sfn ../git-crypt "$dir/git-crypt"
        for name in objects lfs shallow info/exclude info/attributes; do
            ln -sfn "$common/$name" "$dir/$name"
        done
        cp "$guard/stash.config" "$dir/config" || exit
    fi
    for shared in "$own"/sharedindex.*; do
        [ ! -f "$shared" ] || ln -sf "$shared" "$dir"
    done
    head=$("$core_git" --git-dir="$own" rev-parse --verify HEAD) || exit
    echo "$head" >"$dir/HEAD" || exit
    export GIT_DIR="$dir" GIT_WORK_TREE="$FRONTIER_WORKTREE" GIT_INDEX_FILE="${GIT_INDEX_FILE:-$own/index}"
    exec "$core_git" "$@"
)

stash() {
    n=0 is_value=
    for arg; do
        [ $n -gt 0 ] || set --
        n=$((n + 1))
        if [ $n -eq $((options + 2)) ] && [ "$arg" = branch ]; then
            refuse "\`git stash branch\` would leave your branch. Use \`git stash pop\`."
        elif [ -n "$is_value" ]; then
            is_value=
        elif [ $n -gt $options ]; then
            set -- "$@" "$arg"
        else
            case $arg in # these would lead back to the shared stash
            --git-dir) is_value=1 ;;
            --git-dir=*) ;;
            *) set -- "$@" "$arg" ;;
            esac
        fi
    done
    privately "$@"
}

# As in `git checkout stash@{0} -- file`: the name is replaced with the private stash's commit.
with_private_names() {
    n=0 previous= only_paths=
    for arg; do
        [ $n -gt 0 ] || set --
        n=$((n + 1))
        name=${arg#--source=}
        [ "$arg" != -- ] || only_paths=1
        case $previous in -m | -b | -B | -S | -G | -C | --grep) name= ;; esac
        previous=$arg
        case $only_paths${name#refs/} in stash | stash@\{* | stash[~^:]*)
            if [ ! -e "$name" ]; then
                id=$(privately rev-parse --quiet --verify "$name") || refuse "this worktree's stash has no $name."
                arg=${arg%"$name"}$id
            fi
        esac
        set -- "$@" "$arg"
    done
    exec "$git" "$@"
}

case $command in
stash)
    if in_own_worktree "$@"; then
        stash "$@"
        exit
    fi
    ;;
show | diff | log | checkout | restore | reset | merge | cherry-pick | rev-parse | cat-file | read-tree)
    case " $*" in *[\ =/]stash*)
        ! in_own_worktree "$@" || with_private_names "$@"
    esac
    ;;
esac

# The hook does not hear of these, or hears too late.
case "$command: $* " in
prune:* | gc:* | repack:* | maintenance:*" run "* | pack-refs:* | worktree:*" prune "* | \
    reflog:*" expire "* | reflog:*" delete "* | reflog:*" drop "*)
    ! in_this_repository "$@" || refuse "\`git $*\` could destroy other people's work here. Go on without it."
    ;;
branch:*" -"[mMcC]" "* | branch:*" --move "* | branch:*" --copy "*)
    ! in_this_repository "$@" || refuse "this job may not rename or copy branches. Use \`git branch NEW OLD\`."
    ;;
worktree:*" worktree remove "* | worktree:*" worktree move "*)
    if in_this_repository "$@" && ! names_a_worktree_of_its_own "$@"; then
        refuse "this job may remove or move only a worktree that it has made, named by its path."
    fi
    ;;
config:* | rev-parse:* | lfs:*) # what installs hooks must see where they really are
    unguarded "$git" "$@"
    exit
    ;;
esac
exec "$git" "$@"
