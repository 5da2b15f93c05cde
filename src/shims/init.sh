# This keeps sbx's shims in front of the real programs. `sbx shim install` rewrites it.
export SBX_SHIM_SHELL=@SHELL@

__sbx_shims_first() {
    local sbx_status=$? sbx_shims=@BIN@ sbx_rest=":$PATH:"
    if [[ $PATH != "$sbx_shims":* && -d $sbx_shims ]]; then
        sbx_rest=${sbx_rest//":$sbx_shims:"/:}
        PATH=$sbx_shims${sbx_rest%:}
    fi
    return $sbx_status
}
__sbx_shims_first
