//! The HTTP calls that the other tests and the demo make.

use reqwest::Method;

use crate::support::{
    client::{ADMIN, Entry, Failure},
    server::Server,
};

#[test]
fn a_login_succeeds_is_refused_or_finds_no_server() {
    let mut server = Server::started();
    let password = server.reset_admin_password();
    let client = server.client();

    assert!(client.login(ADMIN, &password).is_ok());
    assert!(matches!(client.login("nobody", &password), Err(Failure::Refused(_))));
    assert!(matches!(client.login(ADMIN, "wrong"), Err(Failure::Refused(_))));
    server.stop();
    assert!(matches!(client.login(ADMIN, &password), Err(Failure::Unreachable(_))));
}

#[test]
fn people_groups_and_oauth2_clients_can_be_managed() {
    let server = Server::started();
    let admin = server.login(&server.reset_admin_password());

    admin.add_group("staff").unwrap();
    for name in ["person-a", "person-b"] {
        admin.add_person(name).unwrap();
        admin.add_member("staff", name).unwrap();
    }
    assert!(matches!(admin.add_person("person-a"), Err(Failure::Refused(_))));
    admin.remove_member("staff", "person-a").unwrap();
    assert_eq!(admin.members("staff").unwrap(), ["person-b"]);

    admin.delete_person("person-b").unwrap();
    assert_eq!(admin.people().unwrap(), ["person-a"]);
    admin.delete_group("staff").unwrap();
    assert_eq!(admin.group("staff"), Ok(None));

    admin.add_oauth2_client("wiki").unwrap();
    let client: Entry = admin.call(Method::GET, "oauth2/wiki", None).unwrap();
    assert_eq!(client.values("name"), ["wiki"]);
}
