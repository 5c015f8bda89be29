//! A2A's errors, and the hub's own in their terms.

use a2a::{A2AError, error_code};
use serde_json::{Value, json};

use crate::protocol::{Code, Error};

pub type Outcome<T> = Result<T, Fault>;

pub struct Fault {
    pub error: A2AError,
    /// For what A2A has no code for, such as a missing token or a rate limit. Both bindings then use this status.
    pub transport: Option<Error>,
}

impl From<A2AError> for Fault {
    fn from(error: A2AError) -> Self {
        Fault { error, transport: None }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error.code {
            Code::TaskNotFound => error_code::TASK_NOT_FOUND,
            Code::TaskEnded | Code::TaskConflict | Code::TargetDisabled | Code::TargetPending => {
                error_code::UNSUPPORTED_OPERATION
            }
            Code::ValidationFailed | Code::ChainTooDeep => error_code::INVALID_PARAMS,
            _ => {
                let code = if error.is_fault() { error_code::INTERNAL_ERROR } else { error_code::INVALID_REQUEST };
                return Fault { error: A2AError::new(code, &error.message), transport: Some(error) };
            }
        };
        A2AError::new(code, error.message).into()
    }
}

pub fn invalid(field: &str, problem: impl std::fmt::Display) -> Fault {
    Error::invalid(field, problem).into()
}

impl Fault {
    pub fn for_json_rpc(&self) -> Value {
        json!(self.error.to_jsonrpc_error())
    }

    pub fn http_status(&self) -> u16 {
        match (&self.transport, self.error.code) {
            (Some(error), _) => error.code.status(),
            (None, error_code::METHOD_NOT_FOUND) => 404,
            (None, _) => self.error.http_status_code(),
        }
    }

    pub fn for_rest(&self) -> Value {
        let name = match (self.http_status(), self.error.code) {
            (
                400,
                error_code::TASK_NOT_CANCELABLE | error_code::UNSUPPORTED_OPERATION | error_code::VERSION_NOT_SUPPORTED,
            ) => "FAILED_PRECONDITION",
            (401, _) => "UNAUTHENTICATED",
            (403, _) => "PERMISSION_DENIED",
            (404, _) => "NOT_FOUND",
            (409, _) => "ABORTED",
            (429, _) => "RESOURCE_EXHAUSTED",
            (503, _) => "UNAVAILABLE",
            (500.., _) => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({ "error": { "code": self.http_status(), "status": name, "message": self.error.message, "details": self.for_json_rpc()["data"] } })
    }
}
