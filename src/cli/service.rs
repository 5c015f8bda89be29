//! `kizuna --box`, `kizuna service`, and the `kizuna install` that the install scripts end in.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use serde_json::json;

use super::{
    BoxCli, HubCli, new_session, on_one_thread, parse_from,
    render::{print, print_either, table},
    selftest,
    tools::conversation,
};
use crate::{
    agent::{Conversation, Identity, Session, tools::join::Join},
    letterbox::{self, BoxArgs, BoxDir, DEFAULT_PORT},
    os::variable,
    protocol::{Code, joining::parse_link, names},
    service::{self, Definition, Manager, Service},
};

async fn box_identity(args: &BoxArgs) -> Result<(Session, Identity)> {
    let session = new_session(args.act_as.clone());
    let identity = match &args.config {
        Some(file) => session.identity_in_config(file)?,
        None => session.resolve(&conversation()).await?,
    };
    Ok((session, identity))
}

pub fn run_box(args: BoxArgs) -> Result<()> {
    args.log.start()?;
    on_one_thread(async {
        let (session, identity) = box_identity(&args).await?;
        letterbox::serve(session, identity, args).await
    })
}

#[derive(Subcommand)]
pub enum ServiceCommand {
    /// Start a box or a hub now, after a crash and at boot, as in: kizuna service install --box --as worker
    Install {
        /// systemd, systemd-system, launchd, windows, runit or detached [default: the one this machine has]
        #[arg(long, env = "KIZUNA_SERVICE_MANAGER")]
        manager: Option<Manager>,
        /// Only print the file that the manager would get
        #[arg(long)]
        print: bool,
        /// --box or --hub, and its options
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    /// List the services, and whether each is running. Exits 1 if one is not
    Status,
    /// Stop a service and remove it. Its letters stay
    Uninstall {
        /// As status lists it. Needed only if there are several
        name: Option<String>,
    },
    #[command(hide = true)]
    Run { file: PathBuf },
}

impl ServiceCommand {
    pub fn run(self, session: &Session, act_as: Option<String>, json: bool) -> Result<ExitCode> {
        match self {
            ServiceCommand::Run { file } => service::run(&file)?,
            ServiceCommand::Status => return status(session, json),
            ServiceCommand::Install { manager, print: only_print, mut command } => {
                command.extend(act_as.into_iter().flat_map(|name| ["--as".to_owned(), name]));
                let service = on_one_thread(define(session, manager, command))?;
                if only_print { print(service.unit()?.trim_end())? } else { install(&service, json)? }
            }
            ServiceCommand::Uninstall { name } => {
                let all = Service::all(session.home()?)?;
                anyhow::ensure!(!all.is_empty(), "no service is installed");
                let chosen: Vec<&Service> =
                    all.iter().filter(|service| name.as_ref().is_none_or(|name| service.name == *name)).collect();
                let [service] = chosen[..] else {
                    bail!(
                        "name one of this home's services: [{}]",
                        all.iter().map(|service| &*service.name).collect::<Vec<_>>().join(", ")
                    )
                };
                service.uninstall()?;
                print_either(json, &json!({ "removed": service.name }), || format!("Removed {}.", service.name))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Checks the command line now, so that a mistake shows here and not in a log.
async fn define(session: &Session, manager: Option<Manager>, mut args: Vec<String>) -> Result<Service> {
    let (home, manager) = (session.home()?, manager.unwrap_or_else(Manager::detect));
    if args.iter().any(|word| word == "--hub") {
        let dir = parse_from::<HubCli>(&args).args.data.dir(|| Ok(home.0.clone()))?;
        return Service::new(home, "kizuna-hub".to_owned(), manager, args, dir.ready_lock());
    }
    anyhow::ensure!(args.iter().any(|word| word == "--box"), "say what to run: --box or --hub, with its options");
    let options = parse_from::<BoxCli>(&args).args;
    let (_, mut identity) = box_identity(&options).await?;
    let id = identity.agent_id().await?;
    let name = format!("kizuna-box-{id}");
    // Which agent a bare --box means can change as others join.
    if identity.file.is_some() && options.act_as.is_none() {
        args.extend(["--as".to_owned(), id.to_string()]);
    }
    if options.port.is_none() && identity.config.as_ref().is_none_or(|config| config.listen.port.is_none()) {
        args.extend(["--port".to_owned(), free_port(&Service::all(home)?, &name)?]);
    }
    Service::new(home, name, manager, args, BoxDir::of(home, &id, &identity).ready_lock())
}

/// The port that this service had, or else the first from 7788 that no program and no other service has.
fn free_port(services: &[Service], name: &str) -> Result<String> {
    let port_of =
        |service: &Service| service.definition.args.iter().skip_while(|word| *word != "--port").nth(1).cloned();
    let own = services.iter().find(|service| service.name == name).and_then(port_of);
    let is_free = |port: &u16| {
        !services.iter().any(|service| port_of(service) == Some(port.to_string()))
            && std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()
    };
    own.or_else(|| (DEFAULT_PORT..).take(100).find(is_free).map(|port| port.to_string()))
        .context("no port is free. Choose one with --port")
}

fn install(service: &Service, json: bool) -> Result<()> {
    let (advice, manager) = (service.install()?, service.definition.manager);
    print_either(
        json,
        &json!({ "name": service.name, "manager": manager, "log": service.log(), "advice": advice }),
        || {
            let done = format!(
                "{} is running, as a {}. It logs to {}",
                service.name,
                manager.describe(),
                service.log().display()
            );
            [done].iter().chain(&advice).cloned().collect::<Vec<_>>().join("\n")
        },
    )
}

fn status(session: &Session, json: bool) -> Result<ExitCode> {
    let services = Service::all(session.home()?)?;
    let listed = services.iter().map(|service| {
        let (running, definition) = (service.is_running(), &service.definition);
        let error = service.last_error().filter(|_| !running);
        json!({ "name": service.name, "running": running, "manager": definition.manager, "args": definition.args, "log": service.log(), "error": error })
    });
    print_either(json, &json!({ "services": listed.collect::<Vec<_>>() }), || {
        let rows = services.iter().map(|service| {
            let state = if service.is_running() {
                "running".to_owned()
            } else {
                format!("stopped {}", service.last_error().unwrap_or_default())
            };
            [service.name.clone(), state, service.definition.manager.to_string(), service.definition.args.join(" ")]
        });
        if services.is_empty() {
            "No service is installed.".to_owned()
        } else {
            table(["NAME", "STATE", "MANAGER", "COMMAND"], rows)
        }
    })?;
    Ok(if services.iter().all(Service::is_running) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Joins with the link in `KIZUNA_INVITE`, installs a box for that agent, and tests it. Every step can be repeated.
pub async fn install_machine(name: String) -> Result<ExitCode> {
    let link = variable("KIZUNA_INVITE").context("KIZUNA_INVITE must hold an invite link")?;
    let (url, _) = parse_link(&link).map_err(|problem| anyhow::anyhow!("KIZUNA_INVITE {problem}"))?;
    let session = new_session(None);
    let earlier = session
        .home()?
        .agents()?
        .into_iter()
        .find(|file| file.is_machine_wide() && file.agent.hub.url.as_ref().is_none_or(|own| *own == url));
    let wanted = earlier.map_or(name, |file| file.agent.name);

    let conversation = Conversation { id: None, machine_wide: true, ..conversation() };
    let (mut name, mut numbers) = (wanted.clone(), 2..50);
    let joined = loop {
        let join = Join { name, capabilities: None, tags: None, hub: Some(link.clone()), takeover: false };
        match (session.call(&conversation, join).await, numbers.next()) {
            (Ok((answer, _)), _) => break answer.output,
            (Err(failure), Some(number)) if failure.error == Code::AgentConflict => {
                name = names::numbered(&wanted, number)
            }
            (Err(failure), _) => bail!(failure.message),
        }
    };
    print_either(false, &(), || super::render::joined(&joined))?;

    let id = joined.agent_id.to_string();
    let manager =
        variable("KIZUNA_SERVICE_MANAGER").map(|word| word.parse()).transpose().context("KIZUNA_SERVICE_MANAGER")?;
    let mut service = define(&session, manager, ["--box", "--as", &id].map(str::to_owned).into()).await?;
    match Service::all(session.home()?)?.into_iter().find(|earlier| earlier.name == service.name) {
        // A box that was given more to do since, such as --exec, only gets the new program.
        Some(earlier) => service.definition = Definition { program: service.definition.program, ..earlier.definition },
        // The folder in which the script ran may not last.
        None => service.definition.folder = session.home()?.0.clone(),
    }
    install(&service, false)?;
    print(&format!(
        "The program is {}. Add it to an agent host as an MCP server, and that host acts as this agent.\n",
        crate::os::own_path()?.display()
    ))?;
    selftest::run(&new_session(Some(id)), false).await
}
