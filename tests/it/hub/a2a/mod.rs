//! A2A 1.0, in both directions.

/// Makes two tests of each `async fn(Binding)`, since the bindings must behave alike.
macro_rules! on_both_bindings {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn json_rpc() {
                super::$test(super::Binding::JsonRpc).await
            }

            #[tokio::test]
            async fn rest() {
                super::$test(super::Binding::Rest).await
            }
        }
    )+};
}

mod artifacts;
mod cards;
mod client;
mod errors;
mod listing;
mod outward;
mod push;
mod sending;
mod streams;
