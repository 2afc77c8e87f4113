//! The manual's links lead somewhere, and its commands, flags and reasons are the product's.

use std::fs;

use api::Reason;
use clap::{CommandFactory, Parser};
use plugin::Cli;
use strum::IntoEnumIterator;

use crate::{read, repository};

fn pages() -> Vec<String> {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    docs.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")).collect()
}

fn all_pages() -> impl Iterator<Item = String> {
    pages().into_iter().chain(["README.md".into(), "CONTRIBUTING.md".into()])
}

#[test]
fn the_readme_links_every_page() {
    let readme = read("README.md");
    let unlisted: Vec<_> = pages().into_iter().filter(|page| !readme.contains(&format!("({page})"))).collect();
    assert_eq!(unlisted, [""; 0]);
}

#[test]
fn every_link_leads_to_a_file() {
    let mut broken = Vec::new();
    for page in all_pages() {
        for after in read(&page).split("](").skip(1) {
            let target = after.split([')', '#']).next().unwrap();
            if !target.contains("://") && !repository(&page).with_file_name(target).exists() && !target.is_empty() {
                broken.push(format!("{page}: {target}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    let headings = prose.filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    headings.map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn every_anchor_leads_to_a_heading() {
    let mut broken = Vec::new();
    for page in all_pages() {
        for after in read(&page).split("](").skip(1) {
            let link = after.split(')').next().unwrap();
            let Some((file, anchor)) = link.split_once('#').filter(|_| !link.contains("://")) else { continue };
            let target = if file.is_empty() { repository(&page) } else { repository(&page).with_file_name(file) };
            if !anchors(&fs::read_to_string(target).unwrap_or_default()).iter().any(|found| found == anchor) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_reason_has_a_row_in_troubleshooting() {
    let page = read("docs/troubleshooting.md");
    let missing: Vec<_> = Reason::iter().filter(|reason| !page.contains(&format!("\n| `{reason}` |"))).collect();
    assert_eq!(missing, []);
}

#[test]
fn every_plugin_command_in_the_manual_parses() {
    let text: String = all_pages().map(|page| read(&page).replace("\\\n", "")).collect();
    let commands: Vec<_> =
        text.lines().filter_map(|line| line.trim_start().strip_prefix("kubectl kanidm-restore ")).collect();
    assert!(commands.len() > 10);
    for command in commands {
        let command = command.split(['#', '|', '>']).next().unwrap();
        // Every second piece is inside quotes, and is one word.
        let pieces = command.split(['\'', '"']).enumerate();
        let words =
            pieces.flat_map(|(n, piece)| if n % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() });
        if let Err(error) = Cli::try_parse_from(["plugin"].into_iter().chain(words)) {
            panic!("{command}\n{error}");
        }
    }
}

#[test]
fn the_plugins_page_has_every_flag() {
    let (page, cli) = (read("docs/plugin.md"), Cli::command());
    let flags = cli.get_subcommands().chain([&cli]).flat_map(|command| command.get_arguments());
    let is_explained = |flag: &&str| [" ", "`"].iter().any(|end| page.contains(&format!("--{flag}{end}")));
    let missing: Vec<_> = flags.filter_map(|flag| flag.get_long()).filter(|flag| !is_explained(flag)).collect();
    assert_eq!(missing, [""; 0]);
}
