//! The commands of whoever runs a hub. Starting, stopping and reaching one are here.

pub mod audit;
pub mod backup;
pub mod console;
pub mod invite;

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::json;

use super::render::print_either;
use crate::{
    agent::{
        client::{Client, InProcess, Target},
        home::Home,
        local_hub,
    },
    data_dir::DataDir,
    db::Location,
    files::Lock,
    hub::{
        self,
        config::{DataArgs, HubArgs},
    },
    mcp,
    os::variable,
    protocol::joining::parse_link,
};

fn data_dir(data: &DataArgs) -> Result<DataDir> {
    data.dir(|| Ok(Home::locate()?.0))
}

pub fn run_hub(args: HubArgs) -> Result<()> {
    args.log.start()?;
    let dir = data_dir(&args.data)?;
    super::on_threads(async {
        // The launcher holds this for a hub that it starts. By hand we hold it ourselves, so that no call
        // starts the local hub again between its stop and our start.
        let starting = args.automatic.is_none().then(|| Lock::wait_for(&dir.start_lock())).transpose()?;
        if let Some(running) = dir.address()?.filter(|running| running.automatic && starting.is_some()) {
            local_hub::stop(&dir, &running).await?;
        }
        hub::serve(args, dir, starting, |hub| {
            let (url, origins) = (hub.public_url().to_owned(), hub.origins());
            mcp::http::routes(
                InProcess { url, answer: Arc::new(move |request| Box::pin(hub.clone().answer(request))) },
                origins,
            )
        })
        .await
    })
}

pub async fn stop(data: DataArgs, json: bool) -> Result<()> {
    let dir = data_dir(&data)?;
    let running = dir.address()?;
    if let Some(running) = &running {
        local_hub::stop(&dir, running).await?;
    }
    print_either(json, &json!({ "stopped": running.is_some() }), || match running {
        Some(running) => format!("Stopped the hub at {}.", running.url),
        None => format!("No hub is running on {}.", dir.0.display()),
    })
}

/// The hub that two variables name; or else the one on this machine.
async fn admin(data: &DataArgs) -> Result<Client> {
    if let (Some(url), Some(token)) = (variable("KIZUNA_HUB_URL"), variable("KIZUNA_ADMIN_TOKEN")) {
        let (url, _) = parse_link(&url).map_err(|problem| anyhow::anyhow!("KIZUNA_HUB_URL {problem}"))?;
        return Ok(Client::new(Default::default(), Target::Remote { url, hub_id: None }, Some(token)));
    }
    const ELSEWHERE: &str = "For a hub on another machine, set KIZUNA_HUB_URL and KIZUNA_ADMIN_TOKEN";
    let dir = data_dir(data)?;
    let address = match dir.address()? {
        Some(address) => address,
        None if data.data_dir.is_some()
            || !matches!(data.location(&dir)?, Location::Sqlite(path) if path == dir.database()) =>
        {
            bail!("no hub is running on {}. Start it first. {ELSEWHERE}", dir.0.display())
        }
        None => match Home::locate()?.default_hub()?.and_then(|hub| hub.url).filter(|_| !dir.database().exists()) {
            Some(url) => bail!("this machine's agents use the hub at {url}. Run this command there. {ELSEWHERE}"),
            None => local_hub::ensure_running(&Home::locate()?).await?,
        },
    };
    Ok(local_hub::owner(&address))
}
