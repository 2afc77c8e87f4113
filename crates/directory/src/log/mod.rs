//! What has happened to a directory: the changes between its successive states, one value at a time.

mod event;
mod interval;
mod picker;
mod timeline;
mod wording;

pub use self::{
    event::Event,
    interval::between,
    picker::Picker,
    timeline::{Logged, Timeline},
    wording::fold,
};
pub(crate) use self::{
    event::{Deed, ValueEdit},
    picker::check_attributes,
};
