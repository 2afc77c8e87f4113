//! A prefix in an S3 bucket.

use std::io::Read;

use super::Shelf;
use crate::{
    kanidm::host::Result,
    model::{Reason, S3Source},
    storage::{
        Places,
        s3::{Bucket, MOST_OBJECTS, Role, key_of},
    },
};

pub struct BucketShelf {
    bucket: Bucket,
    /// Empty, or with a slash at its end.
    prefix: String,
}

impl BucketShelf {
    pub fn connect(s3: &S3Source, places: &Places) -> Result<Self> {
        let folder = key_of(s3, s3.path.as_deref().unwrap_or_default()).trim_matches('/');
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        Ok(Self { bucket: Bucket::connect(s3, Role::Destination, places)?, prefix })
    }
}

impl Shelf for BucketShelf {
    fn try_writing(&self) -> Result<()> {
        self.bucket.try_writing(&self.address("trial"))
    }

    fn put(&self, name: &str, content: &mut dyn Read) -> Result<()> {
        self.bucket.put(&self.address(name), content)
    }

    fn names(&self) -> Result<Vec<String>> {
        let objects = self.bucket.list(&self.prefix, MOST_OBJECTS)?;
        let names = objects.iter().filter_map(|object| object.key.strip_prefix(&self.prefix));
        Ok(names.filter(|name| !name.contains('/')).map(str::to_owned).collect())
    }

    fn open(&self, name: &str) -> Result<Option<Box<dyn Read + '_>>> {
        match self.bucket.get(&self.address(name)) {
            Err(failure) if failure.reason == Reason::BackupNotFound => Ok(None),
            answer => Ok(Some(Box::new(answer?.1))),
        }
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.bucket.delete(&self.address(name))
    }

    fn address(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}
