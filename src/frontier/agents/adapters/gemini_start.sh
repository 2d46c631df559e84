# Starts Gemini CLI, with its stderr on stdout, and has gemini_shell.sh undo this for the commands that it runs.
# Usage: sh gemini_start.sh HOME PROGRAM [ARGUMENT...]

# No setting of Gemini CLI's filters out a variable that is named like this one.
GEMINI_CLI_FRONTIER_UNDO=
for name in BASH_ENV GEMINI_CLI_HOME GITHUB_SHA SURFACE GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM; do
    if eval "[ -n \"\${$name+set}\" ]"; then
        eval "export GEMINI_CLI_FRONTIER_$name=\"\$$name\""
        GEMINI_CLI_FRONTIER_UNDO="$GEMINI_CLI_FRONTIER_UNDO export $name=\"\$GEMINI_CLI_FRONTIER_$name\";"
    else
        GEMINI_CLI_FRONTIER_UNDO="$GEMINI_CLI_FRONTIER_UNDO unset $name;"
    fi
done

# With either of these, it would keep nearly every variable from the project's commands.
unset GITHUB_SHA SURFACE
unset GEMINI_CLI # it sets this for its commands, and gemini_shell.sh knows them by it
export GEMINI_CLI_FRONTIER_UNDO GEMINI_CLI_HOME="$1" BASH_ENV="${0%/*}/gemini_shell.sh"
shift
exec "$@" 2>&1
