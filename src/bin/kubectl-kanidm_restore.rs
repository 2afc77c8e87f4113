//! `kubectl kanidm-restore`. kubectl finds a plugin by its file name, with `_` standing for `-`.

fn main() -> std::process::ExitCode {
    #[expect(unsafe_code, reason = "it changes the environment")]
    // SAFETY: no other thread has been started.
    unsafe {
        api::client::tidy_no_proxy();
    }
    plugin::main()
}
