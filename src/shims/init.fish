# This keeps sbx's shims in front of the real programs. `sbx shim install` rewrites it.
set -gx SBX_SHIM_SHELL fish

function __sbx_shims_first --on-variable PATH
    set -l shims @BIN@
    if test "$PATH[1]" != $shims; and test -d $shims
        set -l rest
        for folder in $PATH
            test "$folder" = $shims; or set -a rest $folder
        end
        set PATH $shims $rest
    end
end
__sbx_shims_first
