//! Workers that would go on for ever.

use super::*;

/// Starts a worker for each name and command, sends the first a task, and counts the runs until one is refused.
async fn runs_until_refused(workers: &[(&str, &str)]) -> usize {
    let (hub, machine, mut boxes) = (calm(Hub::with()).await, Sandbox::new(), Vec::new());
    for (name, command) in workers {
        join(&hub, &machine, name).await;
        let command = format!("echo >>runs; {command}");
        boxes.push(Letterbox::start(&machine, &["--as", name, "--exec", &command]).await);
    }
    machine.run(&["send", workers[0].0, "Hello", "--as", workers[1].0]).await.ok();
    let failure = async || {
        let lists = futures_util::future::join_all(boxes.iter().map(|one| one.items("/tasks/pending"))).await;
        lists.iter().flat_map(|list| list.each("/content/body")).find(|body| body["state"] == "failed")
    };
    assert_has(until("the last sender is told", failure).await["message"].str(), "16");
    lines(&machine, "runs", 1).await.len()
}

#[tokio::test]
async fn a_result_runs_nothing_so_thanks_end_at_once() {
    let (hub, _, machine) = scene().await;
    join(&hub, &machine, "polite").await;
    let thanks = "cat >>runs; echo thanks";
    let _worker = Letterbox::start(&machine, &["--as", "worker", "--exec", thanks]).await;
    let polite = Letterbox::start(&machine, &["--as", "polite", "--exec", thanks]).await;
    polite.post("/tasks", letter("worker", "Hello\n")).await.is(202);
    let result = pending(&polite, 1).await[0]["task_id"].take();
    let again = polite.post(&format!("/tasks/{}/result", result.str()), json!({ "state": "completed" })).await;
    assert_has(again.refused(422, "VALIDATION_FAILED"), "cannot be answered");
    assert_eq!(lines(&machine, "runs", 1).await, ["Hello"]);
}

#[tokio::test]
async fn two_workers_that_send_thanks_as_tasks_stop_at_the_bound() {
    let thanks = r#"kizuna send "$KIZUNA_FROM_ID" thanks"#;
    assert_eq!(runs_until_refused(&[("one", thanks), ("two", thanks)]).await, 16);
}

#[tokio::test]
async fn a_ring_of_three_stops_at_the_bound() {
    let ring = [("one", "kizuna send two"), ("two", "kizuna send three"), ("three", "kizuna send one")];
    assert_eq!(runs_until_refused(&ring).await, 16);
}
