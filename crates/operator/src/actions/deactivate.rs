//! Freeing a licence key's places, as when a buyer's machine is lost.

use anyhow::{Result, ensure};
use oncepaid_store::operator::grants;
use oncepaid_store::{PgConnection, licenses};
use serde::Serialize;
use serde_json::json;

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, Refusal, required};

pub struct Request {
    pub key: String,
    /// None for all of them.
    pub device: Option<String>,
    pub note: Option<String>,
}

#[derive(Serialize)]
pub struct Deactivation {
    pub key: String,
    pub devices: Vec<String>,
    #[serde(skip)]
    source_id: String,
    #[serde(skip)]
    note: Option<String>,
}

impl Action for Deactivation {
    const NAME: &str = "deactivate";
    type Request = Request;

    async fn prepare(Request { key, device, note }: Request, operator: &Operator) -> Result<Self> {
        let typed = required("licence key", &key, 255)?;
        let finding = async |db: &mut PgConnection| grants::license(db, typed).await;
        let unknown = || Refusal::NotFound("that licence key is not on record. `oncepaid show` finds a buyer's".into());
        let license = operator.db.run(finding).await?.ok_or_else(unknown)?;
        let mut devices: Vec<String> = license.devices.into_iter().map(|it| it.device).collect();
        if let Some(device) = device {
            let problem = format!("the key is not active on {device:?}. `oncepaid show KEY` lists its devices");
            ensure!(devices.contains(&device), Refusal::NotFound(problem));
            devices = vec![device];
        }
        Ok(Self { key: license.key, devices, source_id: license.source_id, note })
    }

    fn record(&self) -> Record {
        Record {
            subjects: vec![self.source_id.clone()],
            note: self.note.clone(),
            detail: json!({ "devices": self.devices }),
        }
    }

    fn changes_nothing(&self) -> bool {
        self.devices.is_empty()
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        run.commit(self, async |plan, db| {
            Ok(licenses::deactivate(db, &plan.key, &plan.devices).await.map(|_| Work::default())?)
        })
        .await
    }
}
