//! The spelling under which an instance with paths among its parameters was first launched.

use jiff::Timestamp;

use super::rows::insert_new;
use super::{Identity, Repository, from_json};
use crate::Result;
use crate::model::Arguments;

/// Identifying parameters as they were given, and the key of the identity that they make.
pub(crate) struct Spelling {
    pub identity: String,
    pub parameters: Arguments,
}

const COLUMNS: &str = "resolved; identity, parameters";

impl Repository {
    /// The first spelling of these resolved parameters, which is `given` if there was none before.
    pub(crate) fn first_spelling(&self, resolved: &Identity, given: &Identity) -> Result<Spelling> {
        let (identity, parameters): (String, String) = self.store().write(|transaction| {
            let row = (&resolved.key, &given.key, &given.parameters);
            insert_new(transaction, "_batch_spelling", COLUMNS, row)?;
            let sql = "SELECT identity, parameters FROM _batch_spelling WHERE resolved = $1";
            transaction.query_one(sql, &resolved.key)
        })?;
        Ok(Spelling { identity, parameters: from_json(&parameters)? })
    }

    /// Enters the job's instances from release 0.1.0, once. `resolve` is given the parameters of
    /// each, and the time of its launch.
    pub(crate) fn enter_earlier_spellings(
        &self,
        job: &str,
        resolve: impl Fn(Arguments, Timestamp) -> Option<Identity>,
    ) -> Result<()> {
        // A row under the job's own name says that this is done.
        let sql = "SELECT identity FROM _batch_spelling WHERE resolved = $1";
        if self.store().read(|connection| connection.query_optional::<String>(sql, job))?.is_some()
        {
            return Ok(());
        }
        let sql = "SELECT identity, parameters, created_at FROM _batch_instance WHERE job = $1
                   ORDER BY status <> 'COMPLETED', created_at";
        let instances: Vec<(String, String, Timestamp)> =
            self.store().read(|connection| connection.query(sql, job))?;
        let mut rows = Vec::new();
        for (identity, parameters, launched) in instances {
            let resolved = resolve(from_json(&parameters)?, launched);
            rows.extend(resolved.map(|resolved| (resolved.key, identity, parameters)));
        }
        rows.push((job.to_owned(), String::new(), String::new()));
        self.store().write(|transaction| {
            rows.iter().try_for_each(|row| insert_new(transaction, "_batch_spelling", COLUMNS, row))
        })
    }
}
