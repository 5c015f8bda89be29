//! The tools as MCP lists and calls them.

use std::sync::{Arc, LazyLock};

use futures_util::future::BoxFuture;
use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ToolAnnotations};

use super::schema;
use crate::{
    agent::{
        Conversation, Session, Shown, lenient,
        tools::{
            Answer, Failure, Tool, directory::Directory, exchange::Exchange, inbox::Inbox, join::Join, reply::Reply,
            send::SendLetter, task::Task,
        },
    },
    protocol::{Code, Error, cut, to_json},
};

type Called = (CallToolResult, Option<Shown>);
type Runner = for<'a> fn(&'a Session, &'a Conversation, &'a JsonObject, JsonObject) -> BoxFuture<'a, Called>;

#[derive(PartialEq)]
enum Effect {
    Reads,
    /// Doing it twice does no more than doing it once.
    Settles,
    Adds,
    /// It can delete, and it reaches hosts outside the hub.
    Trades,
}

static TOOLS: LazyLock<[(model::Tool, Runner); 7]> = LazyLock::new(|| {
    [
        entry::<Join>("Join Kizuna", include_str!("../../tools/join.md"), Effect::Settles),
        entry::<Directory>("Find agents", include_str!("../../tools/directory.md"), Effect::Reads),
        entry::<SendLetter>("Send a task or note", include_str!("../../tools/send.md"), Effect::Adds),
        // It marks what it shows as read.
        entry::<Inbox>("Read mail", include_str!("../../tools/inbox.md"), Effect::Adds),
        entry::<Reply>("Answer a task", include_str!("../../tools/reply.md"), Effect::Adds),
        entry::<Task>("Follow sent tasks", include_str!("../../tools/task.md"), Effect::Settles),
        entry::<Exchange>("Trade knowledge", include_str!("../../tools/exchange.md"), Effect::Trades),
    ]
});

fn entry<T: Tool>(title: &str, description: &'static str, effect: Effect) -> (model::Tool, Runner) {
    // No letter tool deletes: a cancelled task and a read letter can both still be looked up. And their
    // world is closed, being the agents of one hub.
    let annotations = ToolAnnotations::with_title(title)
        .read_only(effect == Effect::Reads)
        .idempotent(matches!(effect, Effect::Reads | Effect::Settles))
        .destructive(effect == Effect::Trades)
        .open_world(effect == Effect::Trades);
    let tool = model::Tool::new(format!("kizuna_{}", T::NAME), description.trim(), schema::of_input::<T>())
        .with_raw_output_schema(Arc::new(schema::of_output::<Answer<T::Output>>()))
        .with_annotations(annotations);
    (tool, |session, conversation, schema, arguments| Box::pin(run::<T>(session, conversation, schema, arguments)))
}

async fn run<T: Tool>(
    session: &Session,
    conversation: &Conversation,
    schema: &JsonObject,
    arguments: JsonObject,
) -> Called {
    let answered = match lenient::read::<T>(schema, arguments) {
        Ok(tool) => session.call(conversation, tool).await,
        Err(error) => Err(error.into()),
    };
    match answered {
        // The text is the same JSON, so that it is as complete, and a letter's words stay inside their string.
        Ok((answer, shown)) => {
            (CallToolResult::structured(serde_json::to_value(answer).expect("results have string keys")), shown)
        }
        Err(failure) => failed(&failure),
    }
}

fn failed(failure: &Failure) -> Called {
    (CallToolResult::error(vec![ContentBlock::text(to_json(failure))]), None)
}

pub fn tools() -> Vec<model::Tool> {
    TOOLS.iter().map(|(tool, _)| tool.clone()).collect()
}

pub async fn call(session: &Session, conversation: &Conversation, request: model::CallToolRequestParams) -> Called {
    let (name, arguments) = (&*request.name, request.arguments.unwrap_or_default());
    if let Some((tool, runner)) = TOOLS.iter().find(|(tool, _)| tool.name == name) {
        return runner(session, conversation, &tool.input_schema, arguments).await;
    }
    let known: Vec<&str> = TOOLS.iter().map(|(tool, _)| &*tool.name).collect();
    let unknown: Error =
        Code::NotFound.because(format!("There is no tool {:?}. The tools are {}.", cut(name, 80), known.join(", ")));
    failed(&unknown.into())
}
