//! Properties of the reader and the decryption. The seed is fixed, so a failure repeats.

use std::io::{self, Read};

use ::storage::kaniop::Envelope;
use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::Index,
    test_runner::RngSeed,
};

use crate::{
    kit::*,
    storage::repository::{KEY, encrypt},
};

/// Gives a few bytes at a time, as a network does.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || "[ \"\\\\{}\\[\\],:\n\té🦀a]{0,12}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(text(), inner, 0..4).prop_map(|map| json!(map))
        ]
    })
}

fn any_backup() -> impl Strategy<Value = Value> {
    (vec(any_json(), 0..4), any_json()).prop_map(|(values, later_field)| {
        let mut backup = backup_of(values.into_iter().map(|value| person(9, "a", json!({"note": {"JO": value}}))));
        backup["from_a_later_release"] = later_field;
        backup
    })
}

fn compressed(file: Vec<u8>, layers: &[bool]) -> Vec<u8> {
    layers.iter().fold(file, |file, is_gzip| if *is_gzip { gzip(file) } else { zstd(file) })
}

fn decrypt(envelope: Value, secret: &[u8], sealed: impl Read) -> (Vec<u8>, io::Result<usize>) {
    let envelope: Envelope = serde_json::from_value(envelope).unwrap();
    let mut plain = Vec::new();
    let outcome = envelope.open(secret, sealed, "manifest.json").unwrap().read_to_end(&mut plain);
    (plain, outcome)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_backup_in_any_form_comes_out_whole(
        backup in any_backup(), pretty: bool, encoding in 0..4, layers in vec(any::<bool>(), 0..=3), step in 1..200usize,
    ) {
        let text = if pretty { format!("{backup:#}").replace('\n', "\r\n") } else { backup.to_string() };
        let file = compressed(match encoding {
            0 => text.into(),
            1 => format!("\u{feff}{text}").into(),
            2 => utf16(&text, u16::to_be_bytes),
            _ => utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
        }, &layers);
        let (inspection, output) = read(Trickle(&file, step)).unwrap();
        prop_assert_eq!(inspection.sha256, digest(&file));
        prop_assert_eq!(output, without_keys(backup));
    }

    #[test]
    fn a_backup_cut_anywhere_is_called_cut_off(backup in any_backup(), layers in vec(any::<bool>(), 0..=2), cut: Index) {
        let file = compressed(backup.to_string().into(), &layers);
        refused(read(&file[..=cut.index(file.len() - 1)]), Reason::BackupTruncated, &["cut off"]);
    }

    #[test]
    fn a_changed_byte_in_a_compressed_backup_never_changes_what_is_restored(is_gzip: bool, at: Index, flip in 1..=255u8) {
        let mut file = compressed(backup(2).to_string().into(), &[is_gzip]);
        *at.get_mut(&mut file) ^= flip;
        if let Ok((_, output)) = read(&file[..]) {
            prop_assert_eq!(output, without_keys(backup(2)));
        }
    }

    #[test]
    fn an_edited_backup_is_accepted_only_as_a_json_parser_reads_it(at: Index, edit in "[ \"\\\\{}\\[\\],:0a]{0,2}", replace: bool) {
        let mut file = without_keys(backup(1)).to_string().into_bytes();
        let at = at.index(file.len());
        file.splice(at..at + usize::from(replace), edit.bytes());
        if let Ok((_, output)) = read(&file[..]) {
            prop_assert_eq!(output, without_keys(serde_json::from_slice(&file).unwrap()));
        }
    }

    #[test]
    fn noise_is_refused(start in prop::sample::select(&["", "{", "\x1f", "{\"entries\":["][..]), noise in vec(any::<u8>(), 0..600)) {
        prop_assert!(read(start.as_bytes().chain(&noise[..])).is_err());
    }

    #[test]
    fn any_payload_decrypts_with_any_spelling_of_its_key(
        plain in vec(any::<u8>(), 0..2000), chunk in 1..700usize, key: [u8; 32], spelling in 0..3usize, step in 1..900usize,
    ) {
        let (envelope, sealed) = encrypt(&key, chunk, &plain);
        let secret = [key.to_vec(), STANDARD.encode(key).into(), (STANDARD.encode(key) + "\r\n").into()];
        let expected = serde_json::from_value::<Envelope>(envelope.clone()).unwrap().sealed_bytes(plain.len() as u64);
        prop_assert_eq!(expected, sealed.len() as u64);
        let (opened, outcome) = decrypt(envelope, &secret[spelling], Trickle(&sealed, step));
        prop_assert_eq!((outcome.unwrap(), opened), (plain.len(), plain));
    }

    #[test]
    fn nothing_of_a_changed_chunk_is_given_out(plain in vec(any::<u8>(), 1..2000), chunk in 1..700usize, at: Index, flip in 1..=255u8) {
        let (envelope, mut sealed) = encrypt(KEY, chunk, &plain);
        let at = at.index(sealed.len());
        sealed[at] ^= flip;
        let (opened, outcome) = decrypt(envelope, KEY, &sealed[..]);
        prop_assert!(outcome.is_err());
        prop_assert_eq!(opened, &plain[..at / (chunk + 16) * chunk]);
    }

    #[test]
    fn chunks_out_of_order_are_refused(chunk in 1..100usize, chunks in 2..9usize, shift: Index) {
        let (envelope, mut sealed) = encrypt(KEY, chunk, &vec![0; chunk * chunks]);
        sealed.rotate_left((1 + shift.index(chunks - 1)) * (chunk + 16));
        prop_assert!(decrypt(envelope, KEY, &sealed[..]).1.is_err());
    }
}
