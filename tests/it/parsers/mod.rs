//! What holds for any input to the parsers that we wrote. `fuzz/run` gives the same checks to libFuzzer, and what it
//! finds goes into `seeds/`, where a line of `---` parts one input from the next.

mod arguments;
mod configs;
mod deadlines;
mod links;
mod signatures;

/// Checks each seed, and then seeds with pieces of others spliced in.
fn drive(check: fn(&str), seeds: &str, rounds: usize) {
    let seeds: Vec<Vec<char>> = seeds.split("\n---\n").map(|seed| seed.chars().collect()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut spliced = || {
        let [mut text, other] = [(); 2].map(|()| random.choice(&seeds).unwrap().clone());
        let [hole, piece] = [&text, &other].map(|chars| {
            let start = random.usize(..=chars.len());
            start..chars.len().min(start + random.usize(..6))
        });
        text.splice(hole, other[piece].iter().copied());
        text
    };
    for text in seeds.iter().cloned().chain((0..rounds).map(|_| spliced())) {
        let text = String::from_iter(text);
        assert!(std::panic::catch_unwind(|| check(&text)).is_ok(), "for {text:?}");
    }
}

#[test]
fn tool_arguments_fit_their_schema_however_they_are_sent() {
    drive(arguments::check, include_str!("seeds/arguments.txt"), 1_000);
}

#[test]
fn an_edit_changes_nothing_else_in_a_config() {
    drive(configs::check, include_str!("seeds/configs.txt"), 1_000);
}

#[test]
fn a_deadline_means_the_same_to_its_recipient() {
    drive(deadlines::check, include_str!("seeds/deadlines.txt"), 5_000);
}

#[test]
fn a_link_leads_to_the_hub_that_it_names() {
    drive(links::check, include_str!("seeds/links.txt"), 1_000);
}

#[test]
fn only_the_true_signature_passes() {
    drive(signatures::check, include_str!("seeds/signatures.txt"), 500);
}
