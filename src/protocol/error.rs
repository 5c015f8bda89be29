//! The error catalogue: every failure has a stable code, a status and a sentence that says what to do.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    BadJson,
    TaskIdMismatch,
    InvalidSignature,
    Unauthorized,
    Forbidden,
    SelfRegisterDisabled,
    PublicInstallDisabled,
    DemoDisabled,
    SenderRefused,
    NotFound,
    AgentNotFound,
    TaskNotFound,
    AgentCardNotFound,
    MethodNotAllowed,
    RequestTimeout,
    AgentConflict,
    TokenRetired,
    TaskEnded,
    TaskConflict,
    TradeSettled,
    KeyConflict,
    ContentDamaged,
    EnrollTokenUsed,
    EnrollTokenExpired,
    PayloadTooLarge,
    ValidationFailed,
    TargetDisabled,
    TargetPending,
    ChainTooDeep,
    ExchangeFailed,
    RateLimited,
    MailboxFull,
    SpoolWriteFailed,
    Unavailable,
    /// Raised by the client alone: it cannot tell which agent it is.
    NotJoined,
    /// Raised by the client alone: the hub gave no answer.
    HubUnreachable,
    #[serde(other)]
    Internal,
}

impl Code {
    pub fn status(self) -> u16 {
        use Code::*;
        match self {
            BadJson | TaskIdMismatch => 400,
            Unauthorized | InvalidSignature | NotJoined => 401,
            Forbidden | SelfRegisterDisabled | PublicInstallDisabled | DemoDisabled | SenderRefused => 403,
            NotFound | AgentNotFound | TaskNotFound | AgentCardNotFound => 404,
            MethodNotAllowed => 405,
            RequestTimeout => 408,
            AgentConflict | TokenRetired | TaskEnded | TaskConflict | TradeSettled | KeyConflict | ContentDamaged => {
                409
            }
            EnrollTokenUsed | EnrollTokenExpired => 410,
            PayloadTooLarge => 413,
            ValidationFailed | TargetDisabled | TargetPending | ChainTooDeep => 422,
            ExchangeFailed => 424,
            RateLimited | MailboxFull => 429,
            SpoolWriteFailed | Internal => 500,
            HubUnreachable => 502,
            Unavailable => 503,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: None, retry_after_s: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub details: Option<Box<Value>>,
    /// Sent as the `Retry-After` header.
    #[serde(skip)]
    pub retry_after_s: Option<u64>,
}

/// The body of every reply that is not a success.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ErrorOut {
    pub error: Error,
}

impl Error {
    /// A 422 that names the field, which is a dotted path such as `content.title`.
    pub fn invalid(field: &str, problem: impl fmt::Display) -> Self {
        let problem = problem.to_string();
        // A parser's complaint can quote the whole offending value.
        let problem = super::cut(&problem, 400);
        let path = format!("/{}", field.replace('.', "/"));
        let details = json!([{ "instancePath": path, "schemaPath": "#", "keyword": "invalid", "params": {}, "message": problem }]);
        Code::ValidationFailed.because(format!("{field}: {problem}")).with_details(details)
    }

    /// A 503: the store cannot serve just now, and the same request may be sent again.
    pub fn unavailable(cause: impl fmt::Display) -> Self {
        Code::Unavailable.because(format!("The store is unavailable: {cause}")).retry_after(Duration::from_secs(1))
    }

    pub fn task_not_found(id: impl fmt::Display) -> Self {
        Code::TaskNotFound.because(format!("There is no task or letter {id} on this hub."))
    }

    pub fn with_details(self, details: Value) -> Self {
        Error { details: Some(Box::new(details)), ..self }
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Error { retry_after_s: Some(wait.as_secs_f64().ceil().max(1.0) as u64), ..self }
    }

    /// The same error with a sentence added.
    pub fn and(self, advice: impl fmt::Display) -> Self {
        Error { message: format!("{} {advice}", self.message), ..self }
    }

    /// A text member of `details`.
    pub fn detail(&self, key: &str) -> Option<&str> {
        self.details.as_ref()?.get(key)?.as_str()
    }

    /// Whether the hub failed, as opposed to refusing.
    pub fn is_fault(&self) -> bool {
        self.code.status() >= 500
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// For a failure on this machine, such as a file that cannot be read.
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        error.downcast_ref().map_or(Code::Internal, |cause: &Error| cause.code).because(format!("{error:#}"))
    }
}

/// An error and its causes on one line.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
