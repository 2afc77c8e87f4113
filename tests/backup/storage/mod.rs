//! S3 servers, and Kaniop repositories to put in them. The end-to-end tests use these too.
#![allow(dead_code, reason = "each test target uses a part")]

pub mod minio;
pub mod mocks;
pub mod repository;
pub mod seaweed;
