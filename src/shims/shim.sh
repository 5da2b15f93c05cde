#!/bin/sh
# This runs @TOOL@ in sbx. `sbx shim remove @TOOL@` removes it.
# It is no link to sbx, since a shell would pass over a broken link and run the real program.
if [ "${SBX_SHIM-}" != 0 ]; then
    [ -x @SBX@ ] && exec @SBX@ shim run @TOOL@ "$@"
    printf 'sbx: %s is missing, so @TOOL@ was not run; run `sbx shim install` again, or use SBX_SHIM=0 to run it unconfined\n' @SBX@ >&2
    exit 125
fi
sbx_rest=$PATH:
sbx_kept=
while [ -n "$sbx_rest" ]; do
    sbx_folder=${sbx_rest%%:*}
    sbx_rest=${sbx_rest#*:}
    case ${sbx_folder%/} in
        */sbx/shims/bin) ;;
        *) [ "$sbx_folder/@TOOL@" -ef "$0" ] || sbx_kept=$sbx_kept$sbx_folder: ;;
    esac
done
PATH=${sbx_kept%:}
PATH=${PATH:-/usr/bin:/bin}
exec @TOOL@ "$@"
