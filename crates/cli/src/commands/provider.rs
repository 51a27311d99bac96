//! `lariat models` and `lariat check`.

use std::sync::Arc;

use lariat_agent_loop::provider_core::Provider;

use crate::args::ProviderArgs;
use crate::exit::{Result, Status};
use crate::providers::{Providers, Tuning};
use crate::terminal;

fn find(args: &ProviderArgs) -> Result<Arc<dyn Provider>> {
    Providers::new(&args.provider, args.base_url.as_deref(), Tuning::default())
        .provider(&args.provider)
}

pub(crate) async fn models(args: &ProviderArgs, json: bool) -> Result<Status> {
    let provider = find(args)?;
    let models = provider.list_models().await?;
    if models.is_empty() {
        terminal::note(format!("{} has no models", provider.name()));
    }
    for model in models {
        if json { terminal::out_json(&model)? } else { terminal::out(&format!("{}\n", model.id))? }
    }
    Ok(Status::Completed)
}

pub(crate) async fn check(args: &ProviderArgs) -> Result<Status> {
    let provider = find(args)?;
    provider.check().await?;
    terminal::out(&format!("{}: ok\n", provider.name()))?;
    Ok(Status::Completed)
}
