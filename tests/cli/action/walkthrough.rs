//! The guide for the people who review a pull request.

use itertools::Itertools;
use serde_json::json;

use super::Scene;
use crate::support::{Reply, Repo, Request, assert_contains, assert_lacks};

const PATHS: [&str; 5] =
    ["README.md", "auth/login.py", "cart.py", "price.py", "tests/test_cart.py"];
const ONE_EACH: [(&str, &str); 1] = [("files-per-agent", "1")];

/// Describes each file when asked, but forgets `price.py`. It finds a defect in `cart.py`.
fn script(request: &Request) -> Reply {
    if request.is_verifier() {
        return Reply::verdicts(request, |_| true);
    }
    let Some(path) = request.assigned().pop() else { return Reply::text("Done.") };
    let is_asked = request.first_message().contains("In `groups`") && path != "price.py";
    let about =
        is_asked.then(|| format!("Request {} is on\n{path}, @owner </details>", request.number));
    let findings = Vec::from_iter(
        (path == "cart.py").then(|| Reply::finding(&path, 2, "    return 1", "Wrong")),
    );
    Reply::call(
        "ReportFindings",
        json!({ "findings": findings, "groups": [{ "paths": [format!("./{path}"), "other.py"], "about": about }] }),
    )
}

fn scene(paths: &[&str]) -> Scene {
    let texts = paths
        .iter()
        .map(|path| format!("def of_{}():\n    return 1\n", path.replace(['/', '.'], "_")))
        .collect_vec();
    Scene::scripted(
        Repo::with_change(
            &[],
            &paths.iter().copied().zip(texts.iter().map(String::as_str)).collect_vec(),
        ),
        script,
    )
}

fn chapters(scene: &Scene) -> Vec<String> {
    let summary = scene.github.hub().summary();
    let folded = summary
        .split_once("<summary>Walkthrough</summary>")
        .expect(&summary)
        .1
        .split_once("\n</details>")
        .unwrap()
        .0;
    folded.trim().lines().map(str::to_owned).collect()
}

#[test]
fn it_lists_the_files_in_reading_order_with_their_risk_and_survives_pushes() {
    let scene = scene(&PATHS);
    // One request warms the cache, and one is the verifier's.
    assert_eq!(scene.review(&ONE_EACH).exits(0).model_requests, PATHS.len() + 2);
    let first = chapters(&scene);
    let order = ["auth/login.py", "cart.py", "price.py", "tests/test_cart.py", "README.md"];
    first
        .iter()
        .zip_eq(order)
        .for_each(|(line, path)| assert_contains(line, &format!("<br>`{path}`")));
    assert_contains(&first[0], "**Risk:** sensitive code");
    assert_contains(&first[1], "**Risk:** 1 finding, up to high");
    assert_contains(&first[2], "Touches `of_price_py`");
    assert_contains(&first[0], "`@owner`");
    assert_lacks(&first[0], " </details>");

    scene.review(&ONE_EACH).exits(0);
    assert_eq!(chapters(&scene), first);
    scene.repo.remove("README.md");
    scene.push(&[("auth/login.py", "def check():\n    return 2\n"), ("docs.md", "Text.\n")]);
    scene.review(&ONE_EACH).exits(0);
    let later = chapters(&scene);
    assert!(
        later[0] != first[0]
            && later[1..4] == first[1..4]
            && later[4].contains("`docs.md`")
            && later.len() == 5,
        "{later:#?}"
    );
}

#[test]
fn a_clean_small_review_stays_a_few_lines() {
    let scene = scene(&["a.py", "b.py", "c.py"]);
    scene.review(&ONE_EACH).exits(0);
    assert!(scene.github.hub().summary().lines().count() <= 6);
    assert_lacks(&scene.model.everything_sent(), "In `groups`");
}

#[test]
fn what_one_finder_leaves_undescribed_is_grouped_by_kind() {
    let scene = scene(&PATHS);
    scene.review(&[("task-lines", "1000")]).exits(0);
    let chapters = chapters(&scene);
    assert_eq!(chapters.len(), 3, "{chapters:#?}");
    assert!(
        chapters[0].contains("`auth/login.py`, `cart.py`, `price.py`")
            && chapters[2].contains("`README.md`")
    );
}

#[test]
fn a_blank_description_counts_as_none() {
    let texts = PATHS.map(|path| (path, "def total():\n    return 1\n"));
    let scene = Scene::scripted(Repo::with_change(&[], &texts), |request: &Request| {
        let groups = json!([{ "paths": request.assigned(), "about": " \n" }]);
        Reply::call("ReportFindings", json!({ "findings": [], "groups": groups }))
    });
    scene.review(&ONE_EACH).exits(0);
    assert_contains(&chapters(&scene)[0], "Touches `total`");
}
