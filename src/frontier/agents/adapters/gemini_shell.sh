# bash reads this before each command that Gemini CLI runs. It puts back what gemini_start.sh saved.
[[ -n $GEMINI_CLI ]] || return 0 # this bash comes before Gemini CLI, as a version manager's wrapper does
eval "$GEMINI_CLI_FRONTIER_UNDO"

# Gemini CLI turns git's hooks off with an empty core.hooksPath. Its other settings for git stay.
for frontier_key in "${!GIT_CONFIG_KEY_@}"; do
    frontier_value=${frontier_key/KEY/VALUE}
    if [[ ${!frontier_key} == core.hooksPath && -z ${!frontier_value} ]]; then
        export "$frontier_key=frontier.unused"
    fi
done
unset frontier_key frontier_value

if [[ $BASH_ENV != "${BASH_SOURCE[0]}" && -f $BASH_ENV ]]; then
    . "$BASH_ENV"
fi
