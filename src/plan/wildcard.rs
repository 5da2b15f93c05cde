//! `*` and `?` in a name. A glob library would compile a regular expression on every start.

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?'])
}

pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t) = (0, 0);
    let mut last_star = None;
    while t < text.len() {
        match (pattern.get(p), last_star) {
            (Some(b'*'), _) => {
                p += 1;
                last_star = Some((p, t));
            }
            (Some(byte), _) if *byte == b'?' || *byte == text[t] => (p, t) = (p + 1, t + 1),
            (_, Some((after_star, taken))) => {
                (p, t) = (after_star, taken + 1);
                last_star = Some((p, t));
            }
            _ => return false,
        }
    }
    pattern[p..].iter().all(|byte| *byte == b'*')
}

#[test]
fn a_star_takes_any_run_and_a_question_mark_one_byte() {
    assert!(matches("CARGO_*", "CARGO_HOME") && matches("*_A*B", "X_A_AB") && matches("L?", "LC"));
    assert!(!matches("CARGO_*", "XCARGO_") && !matches("*A", "AB") && !matches("L?", "L"));
}
