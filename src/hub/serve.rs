//! Starting and stopping a hub.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::{
    Hub, Inside,
    binaries::Binaries,
    clock::Clock,
    config::{self, HubArgs},
    courier,
    errands::{self, Errand},
    http,
    outbound::Outbound,
    store::{OutwardTask, Push, Store, exchange::Trade, open},
    test_controls::TestControls,
    upkeep,
};
use crate::{
    data_dir::{Address, DataDir, Published, Retired},
    db::Location,
    duties::Duties,
    files::Lock,
    protocol::{
        Digest, Time,
        secret::{ADMIN_TOKEN, new_token},
        time::{DAY, MINUTE},
    },
    server,
};

const DEFAULT_PORT: u16 = 7700;

/// Serves until asked to stop. `starting` is released once the hub's address is published.
///
/// `mount` gives further routes, such as `/mcp`. They can call the hub's own without a network.
pub async fn serve(
    args: HubArgs,
    dir: DataDir,
    starting: Option<Lock>,
    mount: impl FnOnce(Inside) -> axum::Router,
) -> Result<()> {
    let mut duties = Duties::new()?;
    // Each waiting agent holds a socket.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let location = args.data.location(&dir)?;
    let only_hub = match &location {
        Location::Sqlite(path) => Some(open::lock(path)?),
        Location::Postgres(_) => None,
    };
    let listener = listen(&args)?;
    let bound = listener.local_addr()?;
    let exposed = !bound.ip().is_loopback() || args.has_remote_url();
    let own_url = server::own_url(bound);
    let public_url = args.public_url.as_ref().map_or(&*own_url, url::Url::as_str).trim_end_matches('/').to_owned();
    let (admin_token, owner_token) = (config::admin_token(&dir.admin_token(), exposed)?, new_token(ADMIN_TOKEN));

    let (store, announcements) = Store::open(&location, Clock::default()).await?;
    // Data that lies in the folder unused has not been served, and may still start by itself.
    match &location {
        Location::Postgres(_) if !dir.database().exists() => dir.retire(&Retired::UsesPostgres)?,
        Location::Sqlite(path) if exposed && (*path == dir.database() || !dir.database().exists()) => {
            dir.retire(&Retired::ServedToNetwork { command: args.restart_command(bound) })?;
        }
        _ => {}
    }
    let test_controls = TestControls::from_environment();
    let hub = Arc::new(Hub {
        outbound: Outbound::new(store.hub_id.clone(), store.shared.clone(), test_controls.lookup()),
        store,
        binaries: Binaries::new(args.binaries_dir.clone().unwrap_or_else(|| dir.0.join("binaries"))),
        policy: args.policy(),
        public_url,
        admin_token: Digest::of(admin_token),
        owner_token: Digest::of(&owner_token),
        courier: Default::default(),
        upkeep: Default::default(),
        readiness: Default::default(),
        rates: Default::default(),
        sightings: Default::default(),
        test_controls,
        last_request: Time::system().0.into(),
        stopping: Default::default(),
        tasks: Default::default(),
    });

    let (serving, own_routes) = (hub.clone(), http::router(hub.clone()));
    let router = own_routes.clone().merge(mount(Inside { hub: hub.clone(), router: own_routes }));
    duties.spawn(server::run(listener, hub.stopping.clone(), hub.tasks.clone(), move |_, peer| {
        let (hub, router) = (serving.clone(), router.clone());
        move |request| http::answer(hub.clone(), router.clone(), peer.ip(), request)
    }));
    duties.spawn(courier::run(hub.clone()));
    duties.spawn(upkeep::run(hub.clone()));
    duties.spawn(errands::run::<Push>(hub.clone()));
    duties.spawn(errands::run::<OutwardTask>(hub.clone()));
    duties.spawn(errands::run::<Trade>(hub.clone()));
    let follower = hub.clone();
    duties.spawn(
        async move { follower.store.follow_other_hubs(announcements, follower.test_controls.allow_hints()).await },
    );
    if let Some(patience) = args.automatic {
        duties.spawn(stop_when_idle(hub.clone(), patience));
    }

    let hub_id = hub.store.hub_id.clone();
    let mut published = dir.publish(&Address {
        url: own_url.clone(),
        hub_id,
        pid: std::process::id(),
        owner_token,
        automatic: args.automatic.is_some(),
    })?;
    drop(starting);
    tracing::info!(listen = %bound, url = own_url, public_url = hub.public_url, store = %location, "the hub is ready");
    let greeting = if args.automatic.is_none() { greeting(&hub, &args, &dir, bound) } else { String::new() };

    let ending = duties.run(&greeting).await;
    published.iter_mut().for_each(Published::withdraw);
    hub.stopping.cancel();
    hub.store.shared.bells.ring_all();
    hub.tasks.close();
    // Requests and webhook attempts that are under way get to finish.
    let _ =
        tokio::time::timeout(hub.store.settings().ack_timeout_s.seconds() + Duration::from_secs(2), hub.tasks.wait())
            .await;
    if let Err(error) = hub.store.fold_log().await {
        tracing::warn!(%error, "the write-ahead log stays beside the database, and is needed with it");
    }
    tracing::info!("the hub has stopped");
    drop((only_hub, published));
    ending
}

fn listen(args: &HubArgs) -> Result<TcpListener> {
    let address = server::address(args.listen_host(), args.port.unwrap_or(DEFAULT_PORT))?;
    match server::bind(address) {
        Err(_) if args.automatic.is_some() => server::bind(SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0)),
        bound => bound,
    }
    .with_context(|| format!("cannot listen on {address}. Choose another port with --port"))
}

fn greeting(hub: &Hub, args: &HubArgs, dir: &DataDir, bound: SocketAddr) -> String {
    let token = match crate::os::variable("KIZUNA_ADMIN_TOKEN") {
        Some(_) => "in KIZUNA_ADMIN_TOKEN".to_owned(),
        None => format!("in {}", dir.admin_token().display()),
    };
    let quoted_dir =
        args.data.data_dir.as_ref().and_then(|dir| Some(shlex::try_quote(dir.to_str()?).ok()?.into_owned()));
    let data_dir = quoted_dir.map(|dir| format!(" --data-dir {dir}")).unwrap_or_default();
    let reach = match (bound.ip().is_loopback(), args.has_remote_url()) {
        (_, true) => "",
        (true, false) => {
            "  Only this machine can reach it. For others, start it with --public-url http://THIS-MACHINE:7700\n"
        }
        (false, false) => "  Invite links name 127.0.0.1 until you give --public-url.\n",
    };
    let admits = if hub.policy.self_register || hub.policy.public_install {
        "Anyone may join as a guest"
    } else {
        "Only invited agents can join"
    };
    format!(
        "Kizuna hub at {} (listening on {bound})\n  The admin token is {token}\n  {admits}. To invite one, run: kizuna invite{data_dir}\n  \
         To open its console, run: kizuna console{data_dir}\n{reach}",
        hub.public_url
    )
}

/// Stops a hub that a call started, once nobody has used it for `patience` and nothing is scheduled within a day.
/// Timers further off fire when the next call starts it again.
async fn stop_when_idle(hub: Arc<Hub>, patience: Duration) {
    let shared = &hub.store.shared;
    loop {
        shared.clock.sleep_until(None, patience.min(MINUTE)).await;
        let scheduled = async {
            let timer = upkeep::catch_up(&hub).await?;
            let mut reader = hub.store.read().await?;
            let timer = timer.into_iter().chain(reader.next_errand::<Trade>(Trade::ONLY_IF).await?).min();
            reader.next_lane_due().await.map(|lane| (lane, timer))
        };
        let Ok((lane, timer)) = scheduled.await else { continue };
        let is_unused = shared.bells.listeners() == 0 && Time(hub.last_request.load(Relaxed)) + patience <= hub.now();
        if is_unused && lane.is_none() && timer.is_none_or(|due| due > hub.now() + DAY) {
            return;
        }
    }
}
