unset ZDOTDIR
[ -r ~/.zshrc ] && . ~/.zshrc
PROMPT="(sbx) $PROMPT"
HISTFILE=/run/sbx/history/zsh
(( SAVEHIST )) || HISTSIZE=5000 SAVEHIST=5000

# It waits for the answer, so that a hint comes before the next prompt.
__sbx_tell() {
    local answer
    [ -S /proc/self/fd/@LINK@ ] && printf '%s\0' "$1" "$2" "$3" >&@LINK@ || return 0
    while IFS= read -r -t 5 -u @LINK@ answer && [ "$answer" != "$1" ]; do :; done
    return 0
}
__sbx_start() { __sbx_tell start "$PWD" "$3" }
__sbx_end() { __sbx_tell end "$?" '' }
preexec_functions+=(__sbx_start)
precmd_functions=(__sbx_end $precmd_functions)
