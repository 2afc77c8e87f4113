//! Where a path really leads.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// As many as Linux follows.
const MOST_LINKS: u8 = 40;

/// Follows links and `..` as the kernel would, but also through parts that do not exist.
/// Unlike `kanidm::server::resolve` it follows a dangling link, so a path out of the volume is always refused.
pub fn resolve(path: &Path) -> PathBuf {
    fn walk(resolved: &mut PathBuf, path: &Path, links_left: &mut u8) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => resolved.push(part),
            }
            if let (Component::Normal(_), Ok(target), 1..) = (part, fs::read_link(&*resolved), *links_left) {
                *links_left -= 1;
                resolved.pop();
                walk(resolved, &target, links_left);
            }
        }
    }
    let (mut resolved, mut links_left) = (PathBuf::new(), MOST_LINKS);
    walk(&mut resolved, &std::path::absolute(path).unwrap_or_else(|_| path.to_owned()), &mut links_left);
    // A loop of links leads nowhere, which counts as outside the volume.
    if links_left == 0 { PathBuf::new() } else { resolved }
}
