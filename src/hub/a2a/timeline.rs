//! A task's letters and reports, as an A2A task and its events.
//!
//! Both come from the same stored rows, so every reader on every hub sees the same events in the same order.

use std::time::UNIX_EPOCH;

use a2a::{
    Artifact, Message, Part, Role, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus,
    TaskStatusUpdateEvent,
};
use serde_json::Value;

use super::foreign;
use crate::{
    hub::{
        Hub,
        http::report_view,
        store::{Letter, Reader, Report, StoredContent},
    },
    protocol::{
        LetterId, Result, Time,
        letter::{Content, State},
    },
};

pub fn task_state(state: State) -> TaskState {
    match state {
        State::Submitted => TaskState::Submitted,
        State::Working => TaskState::Working,
        State::InputRequired => TaskState::InputRequired,
        State::Completed => TaskState::Completed,
        State::Failed => TaskState::Failed,
        State::Canceled => TaskState::Canceled,
    }
}

#[derive(Clone)]
pub struct Timeline {
    pub letter: Letter,
    pub context: String,
    /// The last letter or report that has been taken in.
    pub through: LetterId,
    state: State,
    status: TaskStatus,
    history: Vec<Message>,
    artifacts: Vec<Artifact>,
    /// The answer, if the agent's first report was final and held only a message.
    pub bare_message: Option<Message>,
    /// The letters that told the sender of what has been taken in.
    pub relayed: Vec<LetterId>,
    /// The size of all that.
    pub bytes: i64,
}

enum Step {
    Said(Box<Letter>, Option<StoredContent>),
    Reported(Report),
}

fn status(state: State, message: Option<Message>, at: Time) -> TaskStatus {
    TaskStatus { state: task_state(state), message, timestamp: Some((UNIX_EPOCH + at.since(Time::ZERO)).into()) }
}

impl Timeline {
    pub fn new(letter: Letter, context: String) -> Timeline {
        let (state, status) = (State::Submitted, status(State::Submitted, None, letter.created_at));
        Timeline {
            letter,
            context,
            through: LetterId(0),
            state,
            status,
            history: Vec::new(),
            artifacts: Vec::new(),
            bare_message: None,
            relayed: Vec::new(),
            bytes: 0,
        }
    }

    /// With its first message, which then need not be read back.
    pub fn opened_by(mut self, message: Message) -> Timeline {
        self.history.push(self.own(message));
        Timeline { through: self.letter.id, ..self }
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// With the last `history` messages.
    pub fn into_task(mut self, history: usize) -> Task {
        self.history.drain(..self.history.len().saturating_sub(history));
        Task {
            id: self.letter.id.to_string(),
            context_id: self.context,
            status: self.status,
            artifacts: Some(self.artifacts).filter(|artifacts| !artifacts.is_empty()),
            history: Some(self.history).filter(|messages| !messages.is_empty()),
            metadata: None,
        }
    }

    /// For the events that follow the letter or report `through`, without reading what came before.
    /// Such a timeline has only part of the task's history and artifacts.
    pub async fn skip_to(self, reader: &mut Reader, through: LetterId) -> Result<Timeline> {
        // After a followup, all that matters is that no question is open.
        let state = reader.reported_state(through).await?.filter(|state| *state == State::InputRequired);
        Ok(Timeline { through, state: state.unwrap_or(State::Working), ..self })
    }

    /// Takes in all that has happened since, and gives it as events.
    pub async fn catch_up(&mut self, hub: &Hub) -> Result<Vec<StreamResponse>> {
        let mut reader = hub.store.read().await?;
        let last = reader.last_id().await?;
        self.advance_to(&mut reader, last).await
    }

    /// As `catch_up`, as far as this id.
    pub async fn advance_to(&mut self, reader: &mut Reader, last: LetterId) -> Result<Vec<StreamResponse>> {
        let mut letters = Vec::from_iter((self.through < self.letter.id).then(|| self.letter.clone()));
        // Both reads stop at the same id, or a row that came between them could be skipped for good.
        let span = (self.through, last);
        letters.extend(reader.followups_in(self.letter.id, span).await?);
        let (contents, reports) =
            (reader.contents(&letters).await?, reader.task_reports_in(self.letter.id, span).await?);
        let said = letters
            .into_iter()
            .zip(contents)
            .map(|(letter, content)| (letter.id, Step::Said(Box::new(letter), content)));
        let mut steps: Vec<_> =
            said.chain(reports.into_iter().map(|report| (report.id, Step::Reported(report)))).collect();
        steps.sort_by_key(|(id, _)| *id);

        let mut events = Vec::new();
        for (id, step) in steps {
            events.extend(match step {
                Step::Said(letter, content) => self.take_letter(&letter, content),
                Step::Reported(report) => self.take_report(report),
            });
            self.through = id;
        }
        Ok(events)
    }

    fn own(&self, message: Message) -> Message {
        Message { task_id: Some(self.letter.id.to_string()), context_id: Some(self.context.clone()), ..message }
    }

    fn plain(&self, id: LetterId, role: Role, text: String) -> Message {
        let parts = vec![Part::text(text)];
        self.own(Message {
            message_id: id.to_string(),
            context_id: None,
            task_id: None,
            role,
            parts,
            metadata: None,
            extensions: None,
            reference_task_ids: None,
        })
    }

    fn take_letter(&mut self, letter: &Letter, stored: Option<StoredContent>) -> Vec<StreamResponse> {
        self.bytes += letter.size;
        if let Some(content) = stored.and_then(|stored| serde_json::from_str::<Content>(&stored.json).ok()) {
            // A followup may also have come through the hub's own API.
            let message =
                serde_json::from_str(content.body.get()).ok().and_then(|json| foreign::read_message(json).ok());
            self.history.push(
                message.map_or_else(|| self.plain(letter.id, Role::User, content.text()), |message| self.own(message)),
            );
        }
        Vec::from_iter(
            (self.state == State::InputRequired).then(|| self.move_to(State::Working, None, letter.created_at)),
        )
    }

    fn take_report(&mut self, report: Report) -> Vec<StreamResponse> {
        let (id, is_first) = (report.id, self.state == State::Submitted);
        self.bytes += report.size;
        let report = report_view(report);
        self.relayed.extend(report.relayed_to);
        let text = report.message.filter(|text| !text.is_empty());
        let result: Option<Value> =
            report.result.map(|result| serde_json::from_str(result.get()).unwrap_or_else(|_| result.get().into()));
        let mut message = text.clone().map(|text| self.plain(id, Role::Agent, text));

        let updates = if let Some(own) = result.as_ref().and_then(|result| own_message(result, id)) {
            if is_first && report.state == State::Completed {
                self.bare_message =
                    Some(Message { context_id: Some(self.context.clone()), task_id: None, ..own.clone() });
            }
            message = Some(self.own(own));
            Vec::new()
        } else if let Some(given) = result.as_ref().and_then(own_artifacts) {
            given
        } else {
            let answer = text.filter(|_| report.state == State::Completed).map(|text| ("answer", Part::text(text)));
            let artifact = |(name, part): (&str, Part)| Artifact {
                artifact_id: format!("{id}-{name}"),
                name: Some(name.into()),
                description: None,
                parts: vec![part],
                metadata: None,
                extensions: None,
            };
            answer
                .into_iter()
                .chain(result.map(|data| ("result", Part::data(data))))
                .map(|named| (artifact(named), false, true))
                .collect()
        };
        let mut events: Vec<_> = updates
            .into_iter()
            .map(|(artifact, append, is_last)| self.add_artifact(artifact, append, is_last))
            .collect();
        self.history.extend(message.clone());
        events.push(self.move_to(report.state, message, report.reported_at));
        events
    }

    fn add_artifact(&mut self, artifact: Artifact, append: bool, is_last: bool) -> StreamResponse {
        match self.artifacts.iter_mut().find(|earlier| earlier.artifact_id == artifact.artifact_id) {
            Some(earlier) if append => earlier.parts.extend(artifact.parts.iter().cloned()),
            Some(earlier) => *earlier = artifact.clone(),
            None => self.artifacts.push(artifact.clone()),
        }
        let (task_id, context_id) = (self.letter.id.to_string(), self.context.clone());
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id,
            context_id,
            artifact,
            append: append.then_some(true),
            last_chunk: is_last.then_some(true),
            metadata: None,
        })
    }

    fn move_to(&mut self, state: State, message: Option<Message>, at: Time) -> StreamResponse {
        (self.state, self.status) = (state, status(state, message, at));
        StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
            task_id: self.letter.id.to_string(),
            context_id: self.context.clone(),
            status: self.status.clone(),
            metadata: None,
        })
    }
}

/// The message in a result that is `{"message": {...}}`. Its id and role may be left out.
fn own_message(result: &Value, report: LetterId) -> Option<Message> {
    let mut message = result.as_object().filter(|members| members.len() == 1)?.get("message")?.as_object()?.clone();
    message.entry("messageId").or_insert(report.to_string().into());
    message.entry("role").or_insert("ROLE_AGENT".into());
    foreign::read_message(message.into()).ok()
}

/// The artifacts in a result that is `{"artifacts": [...]}`, each with its `append` and `lastChunk`.
fn own_artifacts(result: &Value) -> Option<Vec<(Artifact, bool, bool)>> {
    let read = |given: &Value| {
        let artifact: Artifact = foreign::read("artifact", given.clone()).ok()?;
        (!artifact.parts.is_empty()).then(|| (artifact, given["append"] == true, given["lastChunk"] == true))
    };
    result.as_object().filter(|members| members.len() == 1)?.get("artifacts")?.as_array()?.iter().map(read).collect()
}
