# The trap is set only while a typed line runs, since it would slow the line editor's functions.
__sbx_shims_arm() {
    setopt localoptions nolocaltraps
    (( ${+functions[TRAPDEBUG]} )) && return
    # A subshell does not see the user's own trap, so the list goes through a file.
    () { trap >| $1; [[ $(<$1) != *' DEBUG'* ]] } =(:) || return 0
    TRAPDEBUG() { { __sbx_shims_first } 2>/dev/null; return 0 }
}
__sbx_shims_disarm() {
    setopt localoptions nolocaltraps
    [[ ${functions[TRAPDEBUG]-} != *__sbx_shims_first* ]] || unfunction TRAPDEBUG
}
typeset -ga precmd_functions preexec_functions
precmd_functions=(__sbx_shims_disarm ${precmd_functions:#__sbx_shims_*} __sbx_shims_first)
preexec_functions=(${preexec_functions:#__sbx_shims_arm} __sbx_shims_arm)
