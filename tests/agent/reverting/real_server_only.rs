//! What the stand-in cannot do.

use jiff::Timestamp;

use super::since;
use crate::merging::Office;

#[test]
fn backups_from_before_a_domain_rename_are_read() {
    let mut office = Office::open();
    let began = Timestamp::now();
    office.admin.delete_person("bob").unwrap();
    office.server.rename_domain("login.example.com");
    office.admin = office.server.login(&office.admin_password);

    let conflicts = office.revert("r", since(began)).conflicts.names;
    assert_eq!(conflicts, ["domain_local (domain_name): only a whole restore changes it"]);
    assert_eq!(office.value("bob", "spn"), "bob@login.example.com");
}
