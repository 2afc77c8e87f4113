//! The Jobs and placeholders that are built from a member's pod template.

mod case;
mod init_containers;
mod placement;
mod pull_secrets;
mod settings;
