# Only the top level sees the user's own DEBUG trap, so the first prompt looks for one.
__sbx_shims_trap='{ __sbx_shims_first "$_" || : "$_"; } 2>/dev/null'
[[ ${PROMPT_COMMAND[*]-} == *__sbx_shims_first* ]] || PROMPT_COMMAND+='
__sbx_shims_first
[[ -z ${__sbx_shims_trap-} || -n $(trap -p DEBUG) ]] || trap "$__sbx_shims_trap" DEBUG; __sbx_shims_trap='
