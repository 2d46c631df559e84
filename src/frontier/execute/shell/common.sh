# The start of each script. guard.py puts these above it: $guard, $common, $users_git, $core_git and $setting.
# A job's environment gives FRONTIER_GIT_DIR, its worktree's own git directory, and FRONTIER_BRANCH.

refuse() {
    echo "frontier: $1" >&2
    exit 1
}

# Runs a command with git's settings as the user has them.
unguarded() (
    case $GIT_CONFIG_PARAMETERS in *"$setting"*)
        before=${GIT_CONFIG_PARAMETERS%%"$setting"*}
        after=${GIT_CONFIG_PARAMETERS#*"$setting"}
        GIT_CONFIG_PARAMETERS=$before$after
        GIT_CONFIG_PARAMETERS=${GIT_CONFIG_PARAMETERS# }
    esac
    exec "$@"
)
