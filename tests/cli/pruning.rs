//! What is pruned from the cache folder, and what never is.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use crate::support::{Cli, ModelServer, Repo, Run, assert_contains, assert_lacks};

/// A repository with two open findings, which has been reviewed, and another that shares its cache.
struct Machine {
    reviewed: Repo,
    other: Repo,
    model: ModelServer,
    cache: PathBuf,
    ids: Vec<String>,
    /// That of `reviewed`.
    journal: PathBuf,
}

impl Machine {
    fn new() -> Self {
        let (reviewed, model) = (Repo::with_defects(2), ModelServer::planted());
        let report = reviewed.cli().model(&model).arg("review").json().exits(0).report();
        let findings = report["findings"].as_array().unwrap().iter();
        let ids = findings.map(|it| it["id"].as_str().unwrap().to_owned()).collect();
        let cache = reviewed.home().join(".cache/agent-review");
        let journal = files_in(&cache.join("reviews"))[0].with_extension("jsonl");
        Self {
            reviewed,
            other: Repo::with_change(&[], &[("a.py", "A = 1\n")]),
            model,
            cache,
            ids,
            journal,
        }
    }

    fn review(&self) -> Cli {
        self.reviewed.cli().model(&self.model).arg("review")
    }

    /// It saves no review of its own.
    fn review_elsewhere(&self) -> Cli {
        let cli = self.other.cli().env("XDG_CACHE_HOME", self.cache.parent().unwrap());
        cli.args(["review", "--engine=none"])
    }

    /// Makes every file in the cache that many days old.
    fn age(&self, days: u64) {
        let folders = ["", "reviews", "audits", "traces"].map(|name| self.cache.join(name));
        let files = folders.iter().flat_map(|folder| files_in(folder));
        files.filter(|path| path.is_file()).for_each(|path| set_age(&path, days));
    }

    fn prune_after(&self, days: u64) -> Run {
        self.age(days);
        self.review_elsewhere().run().exits(0)
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path()).sorted().collect()
}

fn set_age(path: &Path, days: u64) {
    let time = SystemTime::now() - Duration::from_secs(days * 24 * 3_600);
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn what_was_unused_for_ninety_days_goes_and_its_open_findings_are_announced() {
    let machine = Machine::new();
    machine.reviewed.cli().model(&machine.model).arg("audit").run().exits(0);
    let count = |folder| files_in(&machine.cache.join(folder)).len();
    assert_lacks(&machine.prune_after(89).stderr, "pruned");
    assert_eq!(["reviews", "audits", "traces"].map(count), [3, 2, 3]);

    fs::write(machine.cache.join("reviews/.tmpaB3dE6"), "\n{").unwrap();
    assert_contains(&machine.prune_after(91).stderr, "were pruned, with 4 open findings");
    assert_eq!(["reviews", "audits", "traces"].map(count), [0, 0, 1]);
    let fix = machine.reviewed.cli().args(["fix", "--all"]).run().exits(2);
    assert_contains(&fix.stderr, "has not been reviewed");
    assert_eq!(machine.review().json().places().len(), 2);
}

#[test]
fn dismissals_outlive_any_pruning() {
    let machine = Machine::new();
    machine.reviewed.cli().args(["dismiss", &machine.ids[0], "never empty"]).run().exits(0);
    assert_contains(&machine.prune_after(91).stderr, "with 1 open finding.");
    assert_lacks(&machine.prune_after(1_000).stderr, "pruned");

    let fix = machine.reviewed.cli().args(["fix", "--all"]).run().exits(2);
    assert_contains(&fix.stderr, "has not been reviewed");
    let review = machine.review().run().exits(0).stdout;
    assert_contains(&review, &format!("[{}] (never empty)", machine.ids[0]));
    assert_eq!(machine.review().json().places().len(), 1);
}

#[test]
fn the_oldest_go_first_when_room_runs_out_but_none_of_today() {
    let machine = Machine::new();
    let copy = |name: &str, days| {
        let journal = machine.journal.with_file_name(format!("{name:0>16}.jsonl"));
        fs::copy(&machine.journal, &journal).unwrap();
        // A file with a hole is large without taking any room.
        File::create(journal.with_extension("last")).unwrap().set_len(90 << 20).unwrap();
        set_age(&journal, days);
        set_age(&journal.with_extension("last"), days);
        journal
    };
    machine.age(2);
    let copies = [copy("a", 3), copy("b", 5), copy("c", 4)];
    assert_contains(&machine.review_elsewhere().run().stderr, "with 2 open findings");
    assert_eq!(copies.map(|it| it.exists()), [true, false, true]);

    machine.age(2);
    let copies = [copy("d", 0), copy("e", 0), copy("f", 0)];
    machine.review_elsewhere().run().exits(0);
    assert_eq!(copies.map(|it| it.exists()), [true; 3]);
    assert!(!machine.journal.exists());
}

#[test]
fn pruning_happens_once_a_day_and_never_in_a_plan() {
    let machine = Machine::new();
    machine.age(91);
    machine.review_elsewhere().arg("--plan").run().exits(0);
    set_age(&machine.cache.join("last-pruned"), 0);
    machine.review_elsewhere().run().exits(0);
    assert!(machine.journal.exists());

    set_age(&machine.cache.join("last-pruned"), 2);
    machine.review_elsewhere().run().exits(0);
    assert!(!machine.journal.exists());
}

#[test]
fn a_review_on_the_web_page_prunes_too() {
    let machine = Machine::new();
    machine.age(91);
    let cli = machine.other.cli().env("XDG_CACHE_HOME", machine.cache.parent().unwrap());
    let ui = crate::ui::Ui::start(cli, &[]);
    assert_eq!(ui.post("/api/review", serde_json::json!({})).0, 200);
    let state = ui.state_once("/run/phase", "finished");
    assert_contains(&state["run"]["events"].to_string(), "2 open findings");
    assert!(!machine.journal.exists());
}

#[test]
fn a_review_that_is_read_or_locked_stays() {
    let machine = Machine::new();
    machine.age(91);
    let lock = File::open(machine.journal.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    assert_lacks(&machine.review_elsewhere().run().exits(0).stderr, "pruned");
    drop(lock);

    machine.age(91);
    machine.review().arg("--plan").run().exits(0);
    assert_lacks(&machine.review_elsewhere().run().exits(0).stderr, "pruned");
    let paid = machine.model.meter().requests;
    assert_eq!(machine.review().json().places().len(), 2);
    assert_eq!(machine.model.meter().requests, paid);
}

#[test]
fn what_is_not_ours_or_cannot_be_read_stays() {
    let machine = Machine::new();
    let saved = fs::read_to_string(&machine.journal).unwrap();
    let files = [
        ("notes.txt", "Mine."),
        ("traces/kept.jsonl", "{}"),
        ("traces/2020-slow.jsonl", "{}"),
        ("reviews/backup.jsonl", &saved),
        ("reviews/0000000000000000.jsonl.bak", &saved),
        ("reviews/000000000000000a.jsonl", "Mine."),
        ("reviews/000000000000000b.jsonl", "\n{\"version\":99}"),
        ("reviews/000000000000000c.jsonl/inside", "Mine."),
        ("reviews/.tmp-of-mine", "Mine."),
        ("audits/000000000000000d.jsonl", include_str!("../released/v1/public-audit.jsonl")),
    ];
    for (name, text) in files {
        fs::create_dir_all(machine.cache.join(name).parent().unwrap()).unwrap();
        fs::write(machine.cache.join(name), text).unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(
        "backup.jsonl",
        machine.cache.join("reviews/000000000000000e.jsonl"),
    )
    .unwrap();

    assert_contains(&machine.prune_after(91).stderr, "with 2 open findings");
    for (name, text) in files {
        assert_eq!(fs::read_to_string(machine.cache.join(name)).unwrap(), text, "{name}");
    }
    assert_eq!(machine.cache.join("reviews/000000000000000e.jsonl").is_symlink(), cfg!(unix));
}
