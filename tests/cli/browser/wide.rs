//! A change of 44 files with 24 findings, whose long lines wrap, so that heights are hard to guess.

use crate::support::{ModelServer, Reply, Repo, planted};

const CART: &str = "def total(unit_price, count):\n    if not count:\n        return 0\n";
const FAULTY: &str = "    total = unit_price + count";

pub fn repo() -> Repo {
    let kept = "def kept():\n    return 'the same in its new place'\n";
    let base = [("shop/cart.py", CART), ("shop/gone.py", "GONE = 1\n"), ("shop/old.py", kept)];
    let repo = Repo::with_change(&base, &[]);
    repo.write("shop/cart.py", format!("{CART}{FAULTY}\n    return total\n"));
    repo.remove("shop/gone.py").remove("shop/old.py").write("shop/moved.py", kept);
    for file in 0..40 {
        let line = |line: usize| match (file, line) {
            (8, 70) => "rare_name(8)\n".to_owned(),
            (17.., 60) => format!("broken{file} = 1 / 0\n"),
            _ => format!("value{file}_{line} = \"{}\"\n", "word ".repeat(line * file % 45)),
        };
        repo.write(&format!("shop/part{file:02}.py"), String::from_iter((1..=90).map(line)));
    }
    let row = |row| format!("{}({row})\n", if row == 1_900 { "rare_name" } else { "add" });
    repo.write("shop/table.py", String::from_iter((1..=2_000).map(row))).commit("Add the parts");
    repo
}

pub fn model() -> ModelServer {
    let finding = |path: String| {
        let title = format!("Fails in {path}");
        if path == "shop/cart.py" {
            let mut finding = Reply::finding(&path, 4, FAULTY, &title);
            (finding["severity"], finding["category"]) = ("critical".into(), "security".into());
            finding["suggestion"] = FAULTY.replace('+', "*").into();
            return Some(finding);
        }
        let file: u32 = path.strip_prefix("shop/part")?.strip_suffix(".py")?.parse().ok()?;
        (file >= 17).then(|| Reply::finding(&path, 60, &format!("broken{file} = 1 / 0"), &title))
    };
    ModelServer::start(move |request| match request.is_finder() {
        true => Reply::findings(request.assigned().into_iter().filter_map(finding)),
        false => planted(request),
    })
}
