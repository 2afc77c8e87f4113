//! Entry migrations, as far as `absent` goes. Nothing records them, so they run at every start.

use std::fs;
use std::path::Path;

use kanidmd_lib::prelude::{Attribute, Filter, IdmServer, PartialValue, Uuid, f_eq};
use serde::Deserialize;
use tracing::warn;

use crate::engine::{Explain, begin_write};

#[derive(Deserialize)]
struct Migration {
    assertions: Vec<Assertion>,
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
enum Assertion {
    Absent { id: Uuid },
}

pub async fn apply(folder: &Path, idm: &IdmServer) -> anyhow::Result<()> {
    for file in fs::read_dir(folder).into_iter().flatten() {
        let Ok(Migration { assertions }) = serde_json::from_slice(&fs::read(file?.path())?) else { continue };
        let mut transaction = begin_write(idm).await.explain("Failed to apply migration")?;
        for Assertion::Absent { id } in assertions {
            let entry = Filter::new_ignore_hidden(f_eq(Attribute::Uuid, PartialValue::Uuid(id)));
            if let Err(error) = transaction.qs_write.internal_delete(&entry) {
                warn!("{id} is not deleted: {error:?}");
            }
        }
        transaction.commit().explain("Failed to apply migration")?;
    }
    Ok(())
}
