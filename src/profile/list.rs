//! The profiles on offer.

use std::ffi::OsStr;

use super::chain::{Chain, Purpose};
use super::keys::Setting;
use super::trust::Discovered;
use super::{builtin, files};
use crate::host::Place;

/// A name, where it is kept, and a remark.
pub fn list(place: &Place) -> Vec<[String; 3]> {
    let describe = |name: &OsStr| match Chain::load(name, Purpose::Named, place) {
        Ok(chain) if chain.errors().is_empty() => {
            let description = chain.top().find(|setting| match setting {
                Setting::Description(text) => Some(text.clone()),
                _ => None,
            });
            description.unwrap_or_default()
        }
        _ => INVALID.into(),
    };
    let built_in = |name: &str| [name.into(), "built-in".into(), describe(name.as_ref())];
    let users = files::user_profiles(&place.dirs);
    let is_replaced =
        |name: &str| builtin::yields_to_user(name) && users.iter().any(|(own, _)| own == name);
    let mut rows: Vec<_> = builtin::names().filter(|it| !is_replaced(it)).map(built_in).collect();
    for (name, path) in users {
        let remark = match builtin::find(&name).filter(|_| !builtin::yields_to_user(&name)) {
            Some(_) => format!("never used, since the name is taken; rename {}", path.display()),
            None => describe(path.as_ref()),
        };
        rows.push([name, "user".into(), remark]);
    }
    if let Ok(Some(path)) = files::discover(place) {
        let name = path.file_name().unwrap_or_default().display().to_string();
        rows.push([name, "workspace".into(), standing(place).unwrap_or(INVALID).into()]);
    }
    rows
}

const INVALID: &str = "not valid; `sbx profile validate` says why";

fn standing(place: &Place) -> Option<&'static str> {
    if super::in_force::discovered(place).ok()??.overruled.is_some() {
        return Some("edited during a run; read it, then run `sbx profile trust`");
    }
    let discovered = Discovered::find(place).ok()??;
    Some(if discovered.grants(false).is_empty() {
        "needs no trust"
    } else if discovered.is_trusted() {
        "trusted"
    } else {
        "not trusted; read it, then run `sbx profile trust`"
    })
}
