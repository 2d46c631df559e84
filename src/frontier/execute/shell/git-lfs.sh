# Stands for git-lfs, which is at $lfs. A job cannot see every stash and index, so their files would look like garbage.

case "$1: $* " in prune:* | fetch:*" --prune"* | fetch:*" -p "*)
    if [ "$("$core_git" rev-parse --git-common-dir 2>/dev/null)" -ef "$common" ]; then
        refuse "\`git lfs $*\` could destroy other people's work here. Go on without it."
    fi
esac
exec "$lfs" "$@"
