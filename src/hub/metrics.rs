//! The Prometheus metrics. No label holds an agent or a letter, so their number is bounded.

use std::time::Duration;

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::ConstGauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::store::Effects;
use crate::protocol::letter::{AttemptOutcome, Status};

type ByOutcome = Family<[(&'static str, &'static str); 1], Counter>;

pub struct Metrics {
    accepted: Counter,
    attempts: ByOutcome,
    outcomes: ByOutcome,
    attempt_latency: Histogram,
    receipt_latency: Histogram,
    pub send_latency: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        // From a quarter of a millisecond, in steps of four.
        let histogram = |buckets| Histogram::new(exponential_buckets(0.000_25, 4.0, buckets));
        Metrics {
            accepted: Counter::default(),
            attempts: ByOutcome::default(),
            outcomes: ByOutcome::default(),
            attempt_latency: histogram(10),
            receipt_latency: histogram(15),
            send_latency: histogram(9),
        }
    }
}

impl Metrics {
    pub fn count(&self, effects: &Effects) {
        self.accepted.inc_by(effects.accepted);
        if effects.fetched > 0 {
            self.attempts.get_or_create(&[("outcome", AttemptOutcome::Mailbox.into())]).inc_by(effects.fetched);
        }
        for (outcome, took) in &effects.outcomes {
            self.outcomes.get_or_create(&[("outcome", outcome.into())]).inc();
            if *outcome == Status::Delivered {
                self.receipt_latency.observe(took.as_secs_f64());
            }
        }
    }

    pub fn count_attempt(&self, outcome: AttemptOutcome, took: Duration) {
        self.attempts.get_or_create(&[("outcome", outcome.into())]).inc();
        self.attempt_latency.observe(took.as_secs_f64());
    }

    /// The text format, with these gauges: a name, its help text and its value.
    pub fn render(&self, gauges: &[(&str, &str, i64)]) -> String {
        let mut registry = Registry::with_prefix("kizuna");
        for (name, help, value) in gauges {
            registry.register(*name, *help, ConstGauge::new(*value));
        }
        registry.register("letters", "Letters accepted", self.accepted.clone());
        registry.register("deliveries", "Delivery attempts, by outcome", self.attempts.clone());
        registry.register("audit_deletions", "Letters that left the queue, by outcome", self.outcomes.clone());
        registry.register("delivery_latency_seconds", "How long a webhook attempt took", self.attempt_latency.clone());
        registry.register(
            "receipt_latency_seconds",
            "From accepting a letter to its receipt",
            self.receipt_latency.clone(),
        );
        registry.register("send_latency_seconds", "From reading a send to its commit", self.send_latency.clone());
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).expect("writing to a string");
        text
    }
}
