//! The operator's program against a mock API server, for the timings that a real one cannot be made to have.

mod api_server;
mod election;
mod replica;
#[path = "../support/wait.rs"]
mod wait;
