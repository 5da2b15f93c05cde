[ -r ~/.bashrc ] && . ~/.bashrc
PS1="(sbx) $PS1"
HISTFILE=/run/sbx/history/bash
shopt -s histappend

# It waits for the answer, so that a hint comes before the next prompt.
__sbx_tell() {
    local answer
    [ -S /proc/self/fd/@LINK@ ] && printf '%s\0' "$1" "$2" "$3" >&@LINK@ || return 0
    while IFS= read -r -t 5 -u @LINK@ answer && [ "$answer" != "$1" ]; do :; done
    return 0
}
__sbx_start() {
    local entry
    entry=$(HISTTIMEFORMAT='' builtin history 1)
    __sbx_tell start "$PWD" "${entry#*[0-9][ *] }"
}
__sbx_end() {
    local status=$?
    __sbx_tell end "$status" ''
    return "$status"
}
PS0="${PS0-}"'$(__sbx_start)'
PROMPT_COMMAND="__sbx_end${PROMPT_COMMAND:+
$PROMPT_COMMAND}"
