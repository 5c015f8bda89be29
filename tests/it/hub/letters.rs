//! A letter's life in the hosted mailbox.

use crate::support::*;

#[tokio::test]
async fn a_task_is_delivered_by_its_ack_and_its_result_goes_back() {
    let hub = Hub::start().await;
    let (coder, reviewer) = (hub.agent("coder").await, hub.agent("reviewer").await);
    let id = coder.send(&reviewer.id, "Review this").await;
    assert_eq!(reviewer.mail("").await.each("/content/body"), ["Review this"]);
    assert_eq!(coder.task(&id).await["status"], "queued");

    assert!(reviewer.ack(&id).await);
    assert_eq!(coder.task(&id).await["status"], "delivered_confirmed");
    reviewer.report(&id, "completed", "Fine").await.is(202);
    assert_eq!(coder.mail("").await.each("/content/body/message"), ["Fine"]);
}
