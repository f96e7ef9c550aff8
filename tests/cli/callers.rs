//! After a parameter is added, the unchanged callers are found however they are written.

use serde_json::json;

use crate::support::{ModelServer, Reply, Repo, assert_contains, assert_lacks, planted};

/// The briefing and the `Symbol` answer for `total`, when a parameter takes the place of `@`.
fn review(extension: &str, definition: &str, others: &[&str]) -> (String, String) {
    let path = format!("billing.{extension}");
    let paths: Vec<_> = (0..others.len()).map(|at| format!("user{at}.{extension}")).collect();
    let old = definition.replace('@', "");
    let others = paths.iter().map(String::as_str).zip(others.iter().copied());
    let base: Vec<_> = others.chain([(path.as_str(), old.as_str())]).collect();
    let parameter = match extension {
        "rs" => ", b: u8",
        "php" => ", $b",
        "cs" => ", int b",
        _ => ", b",
    };
    let repo = Repo::with_change(&base, &[(&path, &definition.replace('@', parameter))]);
    let model = ModelServer::start(|request| match request.tool_results().is_empty() {
        true => Reply::call("Symbol", json!({"name": "total"})),
        false => planted(request),
    });
    repo.cli().model(&model).arg("review").run().exits(0);
    let requests = model.requests();
    (requests[0].first_message(), requests[1].last_message())
}

#[test]
fn a_constructor_comes_with_the_calls_of_its_type() {
    #[rustfmt::skip]
    let cases = [
        ("py", "class Invoice:\n    def __init__(self, a@):\n        pass\n", "CALLER = Invoice(1)\n", "OTHER: Invoice = None\n"),
        ("ts", "class Invoice {\n  constructor(a@) {\n  }\n}\n", "const CALLER = new Invoice(1);\n", "let OTHER: Invoice;\n"),
        ("rb", "class Invoice\n  def initialize(a@)\n    a\n  end\nend\n", "CALLER = Invoice.new 1\n", "OTHER = Invoice::RATE\n"),
        ("php", "<?php\nclass Invoice\n{\n    function __construct($a@)\n    {\n    }\n}\n", "<?php\n$CALLER = new Invoice(1);\n", "<?php\n$OTHER = Invoice::RATE;\n"),
        ("rs", "impl<T: Copy> Invoice<T> {\n    pub fn new(a: T@) -> Self {\n        Self(a)\n    }\n}\n", "const CALLER: A = Invoice::new(1);\n", "const OTHER: Vec<Invoice> = Vec::new();\n"),
    ];
    for (extension, definition, caller, other) in cases {
        let (briefing, _) = review(extension, definition, &[caller, other]);
        assert_contains(&briefing, "CALLER");
        assert_lacks(&briefing, "OTHER");
    }
}

#[test]
fn an_everyday_name_comes_with_its_calls_in_files_that_name_its_type_or_module() {
    for (definition, caller) in [
        (
            "class Cache:\n    def get(self@):\n        pass\n",
            "def u(c: Cache):\n    CALLER = c.get()\n",
        ),
        ("def format(a@):\n    pass\n", "from billing import format\nCALLER = format(1)\n"),
        ("def f(a@):\n    pass\n", "import billing\nCALLER = billing.f(1)\n"),
    ] {
        let (briefing, _) = review("py", definition, &[caller, "OTHER = format(f(d.get(1)))\n"]);
        assert_contains(&briefing, "CALLER");
        assert_lacks(&briefing, "OTHER");
    }
}

#[test]
fn a_method_that_every_type_has_is_not_followed() {
    let definition = "impl Cache {\n    fn clone(&self@) {\n    }\n}\n";
    let other = "fn u(c: Cache, name: String) {\n    let OTHER = name.clone();\n}\n";
    assert_lacks(&review("rs", definition, &[other]).0, "OTHER");
}

#[test]
fn a_call_is_found_in_a_string_a_resource_or_under_an_alias() {
    let python = "def total(a@):\n    return a\n";
    #[rustfmt::skip]
    let cases = [
        ("py", python, "CALLER = f\"{total(1)}\"\n"),
        ("py", python, "CALLER = c.replace('\"', total(1))\n"),
        ("py", python, "from billing import total as sum_up\nCALLER = sum_up(1)\n"),
        ("py", python, "from billing import (\n    total as sum_up,\n)\nCALLER = sum_up(1)\n"),
        ("rb", "def total(a@)\n  a\nend\n", "puts \"CALLER #{total(1)}\"\n"),
        ("js", "export const total = (a@) => a;\n", "const CALLER = `${total(1)}`;\n"),
        ("php", "<?php\nfunction total($a@) {\n}\n", "<a href=\"<?= total(1) ?>\">CALLER</a>\n"),
        ("cs", "class A\n{\n    public static X total(int a@) => null;\n}\n", "using var CALLER = A.total(1);\n"),
    ];
    for (extension, definition, caller) in cases {
        let (briefing, answer) =
            review(extension, definition, &[caller, "log(\"OTHER total() failed\");\n"]);
        assert_contains(&briefing, "CALLER");
        assert_lacks(&briefing, "OTHER");
        assert_contains(&answer, "CALLER");
    }
}

#[test]
fn symbol_denies_uses_only_when_no_text_has_the_name() {
    let definition = "def total(a@):\n    return a\n";
    assert_contains(&review("py", definition, &[]).1, "No uses were found");
    let long = format!("x = total(1) + {}1\n", "1 + ".repeat(200));
    for text in ["run(\"billing total\")\n", "from billing import total\n", &long] {
        let (_, answer) = review("py", definition, &[text]);
        assert_lacks(&answer, "No uses");
        assert_contains(&answer, "user0.py:1");
    }
}
