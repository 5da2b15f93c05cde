//! Which stage is meant when none is named.

use serde_json::Value;

use crate::common::Scratch;
use crate::{changes, latest_id, stage, stage_folder};

fn rewrite(scratch: &Scratch, id: &str, file: &str, change: impl FnOnce(&mut Value)) {
    let path = stage_folder(scratch, id).join(file);
    let mut stored = serde_json::from_str(&scratch.read(&path)).unwrap();
    change(&mut stored);
    scratch.write(path, stored.to_string());
}

/// Makes `record` what it would be had the clock been a day fast, and been put right since.
fn a_day_ahead(record: &mut Value) {
    for field in record.as_object_mut().unwrap().values_mut() {
        if let Some(seconds) = field.get_mut("secs_since_epoch") {
            *seconds = (seconds.as_u64().unwrap() + 86_400).into();
        }
    }
}

#[test]
fn the_order_holds_when_the_clock_is_set_back() {
    // Earlier releases stored only the times.
    for is_from_earlier_release in [false, true] {
        let age = |record: &mut Value| {
            a_day_ahead(record);
            if is_from_earlier_release {
                record.as_object_mut().unwrap().remove("rank").unwrap();
            }
        };
        let scratch = Scratch::new();
        stage(&scratch, "touch first");
        let first = latest_id(&scratch);
        rewrite(&scratch, &first, "stage.json", age);
        stage(&scratch, "touch second");
        changes(&scratch, "diff --stat").ok().prints("second");

        changes(&scratch, &format!("apply {first}")).ok();
        rewrite(&scratch, &first, "journal.json", |journal| age(&mut journal["batches"][0]));
        changes(&scratch, "apply").ok();
        changes(&scratch, "undo").ok();
        assert_eq!(scratch.sh("ls").stdout, "first\n");
    }
}

#[test]
fn a_damaged_stage_is_never_passed_over() {
    for (file, content) in
        [("stage.json", Some("{")), ("stage.json", None), ("journal.json", Some(""))]
    {
        let scratch = Scratch::new();
        stage(&scratch, "touch applied");
        changes(&scratch, "apply").ok();
        stage(&scratch, "touch first");
        let first = latest_id(&scratch);
        stage(&scratch, "touch second");
        let second = latest_id(&scratch);
        let path = stage_folder(&scratch, &second).join(file);
        match content {
            Some(content) => drop(scratch.write(path, content)),
            None => std::fs::remove_file(path).unwrap(),
        }
        for verb in ["apply", "undo", "discard", "diff"] {
            changes(&scratch, verb).exits(2).says(&second).says("may be the latest");
        }
        changes(&scratch, "list").ok().prints(&first).says(&second);
        assert_eq!(scratch.sh("ls").stdout, "applied\n");
        changes(&scratch, &format!("diff {first}")).ok().prints("first");
        changes(&scratch, &format!("discard {second}")).ok();
        changes(&scratch, "apply").ok().says(&first);
    }
}

#[test]
fn a_stage_that_is_only_just_being_made_stops_nothing() {
    let scratch = Scratch::new();
    stage(&scratch, "touch first");
    scratch.mkdir(stage_folder(&scratch, "0123abcd"));
    changes(&scratch, "apply").ok().says("applied 1 change");
}
