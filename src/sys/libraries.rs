//! The shared libraries that this process has loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The dynamic loader, and then each library in the order loaded. Empty in a static program.
pub fn loaded() -> Vec<PathBuf> {
    type Found = Vec<(u64, PathBuf)>;
    unsafe extern "C" fn note(it: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and `to` is the list below.
        let (it, found) = unsafe { (&*it, &mut *to.cast::<Found>()) };
        if !it.dlpi_name.is_null() {
            // SAFETY: a name is a C string that outlasts this call.
            let name = unsafe { CStr::from_ptr(it.dlpi_name) };
            found.push((it.dlpi_addr as _, OsStr::from_bytes(name.to_bytes()).into()));
        }
        0
    }
    // SAFETY: getauxval touches no memory of ours.
    let loader: u64 = unsafe { libc::getauxval(libc::AT_BASE) } as _;
    let mut found = Found::new();
    if loader != 0 {
        // SAFETY: `note` runs only during this call, while the list is borrowed for it.
        unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut found).cast()) };
    }
    // The program comes first, and the kernel's own library has no path.
    let mut found: Found = found.into_iter().skip(1).filter(|(_, it)| it.is_absolute()).collect();
    found.sort_by_key(|(address, _)| *address != loader);
    found.into_iter().map(|(_, path)| path).collect()
}
