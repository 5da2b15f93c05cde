set -e XDG_DATA_HOME
functions -c fish_prompt sbx_prompt
function fish_prompt
    echo -n '(sbx) '
    sbx_prompt
end

# fish cannot read from a descriptor by its number, so bash waits for the answer.
function __sbx_tell
    test -S /proc/self/fd/@LINK@; and test -x /bin/bash; or return 0
    /bin/bash -pc 'printf "%s\0" "$@" >&@LINK@
        while read -r -t 5 -u @LINK@ answer && [ "$answer" != "$1" ]; do :; done' sbx $argv
end
function __sbx_start --on-event fish_preexec
    __sbx_tell start $PWD "$argv"
end
function __sbx_end --on-event fish_postexec
    __sbx_tell end $status ''
end
