//! What a handler returns, and how each form appears in the API's document.

use aide::{
    OperationOutput,
    generate::GenContext,
    openapi::{self, Operation},
};
use axum::response::{IntoResponse, Response};
use http::header;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    protocol::{Error, error::ErrorOut, to_json},
    server::json_response,
};

type Documented = Vec<(Option<openapi::StatusCode>, openapi::Response)>;

pub struct Json<T, const STATUS: u16 = 200>(pub T);
pub type Created<T> = Json<T, 201>;
/// The request is on disk.
pub type Accepted<T> = Json<T, 202>;

fn documented<T: JsonSchema>(
    context: &mut GenContext,
    operation: &mut Operation,
    statuses: &[openapi::StatusCode],
) -> Documented {
    let response = axum::Json::<T>::operation_response(context, operation);
    response
        .iter()
        .flat_map(|response| statuses.iter().map(|status| (Some(status.clone()), response.clone())))
        .collect()
}

impl<T: Serialize, const STATUS: u16> IntoResponse for Json<T, STATUS> {
    fn into_response(self) -> Response {
        json_response(STATUS, to_json(&self.0))
    }
}

impl<T: JsonSchema, const STATUS: u16> OperationOutput for Json<T, STATUS> {
    type Inner = T;
    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Documented {
        documented::<T>(context, operation, &[openapi::StatusCode::Code(STATUS)])
    }
}

impl OperationOutput for Error {
    type Inner = ErrorOut;
    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Documented {
        documented::<ErrorOut>(context, operation, &[openapi::StatusCode::Range(4), openapi::StatusCode::Code(503)])
    }
}

/// A reply that is not JSON. It may hold a token, so it is never cached.
pub struct Text {
    pub content_type: &'static str,
    pub body: axum::body::Body,
    pub filename: Option<String>,
}

impl Text {
    pub fn new(content_type: &'static str, body: impl Into<axum::body::Body>) -> Self {
        Text { content_type, body: body.into(), filename: None }
    }
}

impl IntoResponse for Text {
    fn into_response(self) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.content_type),
            (header::CACHE_CONTROL, "no-store"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        let attachment =
            self.filename.map(|name| [(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))]);
        (headers, attachment, self.body).into_response()
    }
}

impl OperationOutput for Text {
    type Inner = String;
    fn inferred_responses(_: &mut GenContext, _: &mut Operation) -> Documented {
        let content = ["text/*", "application/x-ndjson", "application/octet-stream"]
            .map(|kind| (kind.to_owned(), openapi::MediaType::default()))
            .into_iter()
            .collect();
        vec![(
            Some(openapi::StatusCode::Code(200)),
            openapi::Response { description: "Text in UTF-8, or a program.".into(), content, ..Default::default() },
        )]
    }
}
