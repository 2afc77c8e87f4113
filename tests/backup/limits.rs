//! Limits on size, nesting and space. The endless inputs show that a refusal does not wait for the end.

use std::{
    fs,
    io::{Read, repeat},
    os::unix::fs::PermissionsExt,
};

use crate::kit::*;

#[test]
fn endless_input_is_refused_at_its_limit() {
    let endless = [
        ("{\"entries\":[", b'[', "nested more than 100"),
        ("{\"repl_meta\":", b'[', "nested more than 100"),
        ("{\"entries\":[\"", b'a', "larger than 32 MiB"),
        ("{\"version\":\"", b'a', "larger than 1 MiB"),
        ("{\"", b'a', "larger than 1 MiB"),
        ("{\"entries\":[{", b' ', "blank space"),
        ("", b'\n', "blank space"),
    ];
    for (start, filler, limit) in endless {
        refused(read(start.as_bytes().chain(repeat(filler))), Reason::BackupTooLarge, &[limit]);
    }
}

#[test]
fn compression_is_limited_in_layers_and_window() {
    let thrice = gzip(zstd(backup_file(1)));
    assert_eq!(read(&thrice[..]).unwrap().0.entries, 2);
    refused(read(&gzip(thrice)[..]), Reason::BackupTooLarge, &["more than 3 times"]);
    let window_of_128_mib = b"\x28\xb5\x2f\xfd\x00\x88\x01\x00\x00";
    refused(read(&window_of_128_mib[..]), Reason::BackupTooLarge, &["--long"]);
    let empty_with_window = |descriptor: u8| [0x28, 0xb5, 0x2f, 0xfd, 0, descriptor, 1, 0, 0];
    let (of_32_mib, of_36_mib) = (empty_with_window(0x78), empty_with_window(0x79));
    refused(read(&of_32_mib[..]), Reason::BackupEmpty, &["is empty"]);
    refused(read(&of_36_mib[..]), Reason::BackupTooLarge, &["32 MiB"]);
}

#[test]
fn a_large_group_and_a_long_history_are_within_the_limits() {
    let mut backup = backup_of([group(2, "everyone", 0..50_000)]);
    backup["repl_meta"]["V1"]["ruv"] = vec![cid(); 20_000].into();
    assert_eq!(read(backup.to_string().as_bytes()).unwrap().1, without_keys(backup));
}

#[test]
fn a_lack_of_space_says_how_much_would_do() {
    for (series, file) in [("1.10", "backup.json.gz"), ("1.7", "backup.json")] {
        let mut pod = Pod::new();
        let mut backup = backup(20);
        backup["version"] = series.into();
        pod.write("data/b", backup.to_string());

        pod.budget = 100;
        let Err(Error::OutOfSpace { needed, available: 100 }) = pod.fetch(&named("b")) else { panic!("it fitted") };
        pod.budget = needed - 1;
        assert!(matches!(pod.fetch(&named("b")), Err(Error::OutOfSpace { .. })));
        pod.budget = needed;
        let fetched = pod.retry(&named("b")).unwrap();

        assert_eq!(pod.staged(), [file, "choice.json"]);
        assert_eq!(fs::metadata(&fetched.file).unwrap().permissions().mode() & 0o777, 0o600);
        let (written, content) = read(fs::File::open(fetched.file).unwrap()).unwrap();
        assert_eq!(written.form.compression.is_empty(), series == "1.7");
        assert_eq!((written.identity, content), (None, without_keys(backup)));
    }
}
