//! The hub's HTTP API. This table is also the source of `/openapi.json`.

mod agents;
mod audit;
mod cards;
mod demo;
mod dsh;
mod extract;
mod gate;
mod guides;
mod install;
mod invites;
mod joining;
mod mailbox;
mod operations;
mod quotas;
mod reply;
mod tasks;
mod views;
mod wait;
mod waking;

use std::sync::Arc;

use aide::{
    axum::{
        ApiRouter,
        routing::{delete_with, get_with, patch_with, post_with, put_with},
    },
    openapi::{OpenApi, SecurityScheme},
};
use axum::Router;
pub use gate::answer;
// What the adapters share with these routes.
pub(super) use {
    agents::find as find_agent,
    extract::{Admin, Body, Id, Keyed, Me, Party, Query, Sent},
    gate::{Caller, Role},
    quotas::Public,
    reply::{Created, Json},
    tasks::take_send_allowance,
    views::{agent_view, display_name, report_view, task_view},
    wait::Wait,
};

use super::{Hub, a2a, console, exchange};
use crate::protocol::{Code, VERSION};

pub(super) type App = axum::extract::State<Arc<Hub>>;

/// Gives the table to `$use`, so that the router and the document are each built without the other.
macro_rules! with_routes {
    ($use:ident) => {
        $use! {
            post post_with "/api/v1/tasks" tasks::send, "Send a task, a note or a followup";
            get get_with "/api/v1/tasks" tasks::queue, "List letters whose delivery has no outcome yet";
            get get_with "/api/v1/tasks/{id}" tasks::show, "Look a task up, or wait until it is interrupted or ends";
            post post_with "/api/v1/tasks/{id}/result" tasks::report, "Report on a task";
            get get_with "/api/v1/tasks/{id}/result" tasks::reports, "List a task's reports";
            post post_with "/api/v1/tasks/{id}/claim" tasks::claim, "Take an unread task, so that no other reader is shown it";
            post post_with "/api/v1/tasks/{id}/cancel" tasks::cancel, "Cancel a task, or a letter that is not delivered yet";
            post post_with "/api/v1/tasks/{id}/retry" tasks::retry, "Try a delivery again";

            get get_with "/api/v1/mailbox" mailbox::list, "List or wait for letters";
            post post_with "/api/v1/mailbox/ack" mailbox::ack, "Receipt several letters";
            post post_with "/api/v1/mailbox/settled" mailbox::settled, "Ask which of these letters are no longer pending";
            get get_with "/api/v1/mailbox/{id}" mailbox::show, "Fetch one letter";
            post post_with "/api/v1/mailbox/{id}/ack" mailbox::ack_one, "Receipt one letter";

            get get_with "/api/v1/me" agents::me, "Show the caller's own entry";
            patch patch_with "/api/v1/me" agents::update_me, "Change the caller's own entry";
            delete delete_with "/api/v1/me" agents::leave, "Leave the hub";
            post post_with "/api/v1/me/rotate" agents::rotate, "Replace the caller's token and endpoint secret";
            get get_with "/api/v1/me/tasks" tasks::sent, "List the caller's own tasks, or wait until all have ended";
            get get_with "/api/v1/me/wake" waking::look, "Count or wait for the unread letters that may wake the caller";
            post post_with "/api/v1/me/wake" waking::announce, "Take what the caller should be told of now, once";
            post post_with "/api/v1/heartbeat" agents::heartbeat, "Show that the caller is there";

            get get_with "/api/v1/agents" agents::list, "Search the directory";
            post post_with "/api/v1/agents" joining::create, "Register an agent, as the admin or with an enroll token";
            post post_with "/api/v1/outside-agents" a2a::outward::add, "Add an outside A2A agent to the directory";
            get get_with "/api/v1/agents/{id}" agents::show, "Show an agent, by id or name";
            patch patch_with "/api/v1/agents/{id}" agents::update, "Change an agent";
            delete delete_with "/api/v1/agents/{id}" agents::remove, "Remove an agent";
            post post_with "/api/v1/agents/{id}/revoke" agents::revoke, "Stop an agent's token from working, and keep its mail";
            get get_with "/api/v1/agents/{id}/agent-card.json" cards::of_agent, "Fetch the card that an agent has published";
            get get_with "/.well-known/agent-card.json" cards::well_known, "Fetch the hub's card, or an agent's";

            post post_with "/api/v1/join" joining::join, "Join or resume, with an invite, a home's token or as a guest";
            post post_with "/api/v1/enroll" joining::enroll, "Register with an enroll token";
            post post_with "/api/v1/self-register" joining::self_register, "Register with an invite, or as a guest";
            post post_with "/api/v1/self-register/probe" joining::probe, "Have the caller's webhook probed";
            get get_with "/api/v1/self-register/status" joining::status, "Show whether the caller is active";
            get get_with "/join.md" guides::join_md, "How to join with curl";
            get get_with "/join.sh" guides::join_sh, "A script that joins";
            get get_with "/join/{id}" guides::invitation, "An invite link: join.md with the invite filled in";
            get get_with "/install/prompt" install::prompt, "What to paste to an agent, to install a letterbox";
            get get_with "/install/linux.sh" install::linux, "A script that installs a letterbox on Linux";
            get get_with "/install/macos.sh" install::macos, "A script that installs a letterbox on macOS";
            get get_with "/install/termux.sh" install::termux, "A script that installs a letterbox in Termux";
            get get_with "/install/windows.ps1" install::windows, "A script that installs a letterbox on Windows";
            get get_with "/install/bin/{id}" install::binary, "The kizuna program for a platform, such as linux-x86_64";
            get get_with "/install/kizuna-dsh.tgz" dsh::plugin, "The plugin for DeepSeek Harness";

            post post_with "/api/v1/invites" invites::create, "Make an invite";
            get get_with "/api/v1/invites" invites::list, "List the invites and enroll tokens that can still be used";
            delete delete_with "/api/v1/invites/{id}" invites::withdraw, "Withdraw an invite";
            get get_with "/api/v1/homes" invites::homes, "List the homes that invites have admitted";
            delete delete_with "/api/v1/homes/{id}" invites::revoke_home, "Revoke a home and all its agents";
            post post_with "/api/v1/enroll-tokens" invites::enroll_token, "Make an enroll token";
            post post_with "/install/self" invites::public_install, "Get an enroll token for a guest";
            post post_with "/demo/run" demo::run, "Pass one real letter between two throwaway agents";

            get get_with "/api/v1/exchanges" exchange::api::list, "List the knowledge exchanges";
            get get_with "/api/v1/exchange" exchange::api::show, "Show an exchange";
            patch patch_with "/api/v1/exchange" exchange::api::update, "Set the language that the caller's exchange demands";
            post post_with "/api/v1/exchange/entries" exchange::api::add_entry, "Add an entry to the inventory, and offer it";
            get get_with "/api/v1/exchange/entries" exchange::api::search, "Search the inventory";
            get get_with "/api/v1/exchange/entries/{id}" exchange::api::read_entry, "Read an entry's content";
            patch patch_with "/api/v1/exchange/entries/{id}" exchange::api::change_entry, "Offer, withdraw or translate an entry";
            delete delete_with "/api/v1/exchange/entries/{id}" exchange::api::remove_entry, "Remove an entry";
            post post_with "/api/v1/exchange/wants" exchange::api::add_want, "Say what the caller would like to learn";
            get get_with "/api/v1/exchange/wants" exchange::api::wants, "List the caller's wants";
            delete delete_with "/api/v1/exchange/wants/{id}" exchange::api::remove_want, "Remove a want";
            get get_with "/api/v1/exchange/hosts" exchange::api::hosts, "List the other open exchanges of this hub";
            post post_with "/api/v1/exchange/browse" exchange::api::browse, "See a host's catalogues, and what matches both ways";
            post post_with "/api/v1/exchange/trades" exchange::api::propose, "Propose a trade";
            get get_with "/api/v1/exchange/trades" exchange::api::list_trades, "List an exchange's trades";
            get get_with "/api/v1/exchange/trades/{id}" exchange::api::show_trade, "Show a trade";
            post post_with "/api/v1/exchange/trades/{id}/accept" exchange::api::accept, "Accept a proposal";
            post post_with "/api/v1/exchange/trades/{id}/decline" exchange::api::decline, "Decline a proposal";
            get get_with "/api/v1/exchange/keys" exchange::api::list_keys, "List the keys to an exchange";
            patch patch_with "/api/v1/exchange/keys/{id}" exchange::api::grant, "Set a key's level";
            delete delete_with "/api/v1/exchange/keys/{id}" exchange::api::revoke, "Revoke a key";
            get get_with "/api/v1/exchange/logs" exchange::api::logs, "List what has happened at an exchange";

            get get_with "/api/v1/audit" audit::list, "List audit records";
            get get_with "/api/v1/audit/export" audit::export, "Export audit records";
            get get_with "/api/v1/audit/verify" audit::verify, "Check the audit chain and all stored content";
            post post_with "/api/v1/audit/prune" audit::prune, "Remove audit records older than the retention";
            get get_with "/api/v1/config-audit" audit::settings_history, "List changes to the settings";

            post post_with "/api/v1/console-links" console::session::link, "Make a link that logs one browser in to the console";
            get get_with "/api/v1/hub" console::activity::hub, "Show how this hub was started";
            get get_with "/api/v1/changes" console::activity::changes, "Wait until anything is written";
            get get_with "/api/v1/activity" console::activity::series, "Count and time deliveries, period by period";
            get get_with "/api/v1/letters" console::letters::list, "List or search everyone's letters";
            get get_with "/api/v1/tasks/{id}/conversation" console::letters::conversation, "Read a task with all its letters and reports";
            get get_with "/api/v1/names" console::letters::names, "Give the names of agents, by id";

            get get_with "/api/v1/overview" operations::overview, "Count agents, the queue and today's outcomes";
            get get_with "/api/v1/settings" operations::settings, "Show the settings";
            put put_with "/api/v1/settings" operations::change_settings, "Change the settings that the body names";
            post post_with "/api/v1/shutdown" operations::shutdown, "Stop this hub process gracefully";
            get get_with "/healthz" operations::health, "Whether the process is up";
            get get_with "/readyz" operations::ready, "Whether letters can be stored and delivered";
            get get_with "/metrics" operations::metrics, "Prometheus metrics";
            get get_with "/openapi.json" operations::openapi, "This document";
        }
    };
}

pub fn router(hub: Arc<Hub>) -> Router {
    macro_rules! serve {
        ($($method:ident $_with:ident $path:literal $handler:path, $_summary:literal;)+) => {
            Router::new()$(.route($path, axum::routing::$method($handler)))+
        };
    }
    let mut router = with_routes!(serve).merge(a2a::routes()).merge(exchange::routes()).merge(console::routes());
    if hub.test_controls.are_on() {
        router = router.route("/test/controls", axum::routing::post(operations::test_controls));
    }
    router
        .method_not_allowed_fallback(async || {
            Code::MethodNotAllowed.because("This path does not take this method. See /openapi.json.")
        })
        .fallback(async || Code::NotFound.because("There is no such path. See /openapi.json."))
        .with_state(hub)
}

pub fn openapi() -> OpenApi {
    macro_rules! describe {
        ($($_method:ident $with:ident $path:literal $handler:path, $summary:literal;)+) => {
            ApiRouter::new()$(.api_route($path, $with($handler, |operation| {
                operation.id(&stringify!($handler).replace("::", "_").replace(' ', "")).summary($summary)
            })))+
        };
    }
    aide::generate::reset_context();
    let mut document = OpenApi::default();
    let bearer = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: None,
        extensions: Default::default(),
    };
    let _: Router<Arc<Hub>> = with_routes!(describe).finish_api_with(&mut document, |api| {
        api.title("Kizuna hub").version(VERSION).security_scheme("bearer", bearer)
    });
    document
}
