use std::sync::Arc;

use itertools::Itertools;
use proptest::prelude::*;

use super::language::Language;
use super::source::SourceFile;
use super::{changed_symbol, excerpt, syntax};
use crate::repo::Text;
use crate::secrets::Secrets;

fn source(path: &str, text: &str) -> SourceFile {
    SourceFile::new(path, Arc::new(Text::new(text.as_bytes(), &Secrets::default(), false)))
}

/// A file, the definitions around its line that says `HERE`, and the lines that enclose that one.
#[rustfmt::skip]
const SAMPLES: &[(&str, &str, &str, (u32, u32))] = &[
    ("a.rs", "impl A {\n    #[inline]\n    pub fn run<T>(\n        x: T,\n    ) -> u8\n    where\n        T: B,\n    {\n        let y = HERE;\n    }\n}\n", "run", (2, 10)),
    ("a.rs", "struct A {\n    pub size: HERE,\n}\n", "A size", (1, 3)),
    ("a.py", "class A:\n    @cache\n    def run(self,\n            x):\n        s = '''\ndef no():\n'''\n        y = HERE\n\nz = 1\n", "A run", (2, 8)),
    ("a.js", "export const run = async (x) => {\n  if (x) {\n    const y = HERE\n  } else {\n    z()\n  }\n}\n", "run", (1, 7)),
    ("a.js", "A.prototype.run = function () {\n  HERE;\n};\n", "run", (1, 3)),
    ("a.ts", "export class A<T> {\n  private run(x: T): void {\n    HERE;\n  }\n}\n", "A run", (2, 4)),
    ("a.tsx", "function Page() {\n  return <p>it's {HERE}</p>;\n}\n", "Page", (1, 3)),
    ("a.go", "func (a *A) Run() error {\nloop:\n\tswitch x {\n\tcase 1:\n\t\tHERE()\n\t}\n}\n", "Run", (1, 7)),
    ("a.go", "const (\n\tFirst = iota\n\tSecond = HERE\n)\n", "Second", (1, 4)),
    ("A.java", "class A {\n    @Override\n    void run(int a,\n             int b) {\n        int y = HERE;\n    }\n}\n", "A run", (2, 6)),
    ("a.c", "static char *\nrun(struct a *x)\n{\n#ifdef X\n  f();\n#endif\nout:\n  HERE;\n}\nint y;\n", "run", (1, 9)),
    ("a.h", "#define LIMIT \\\n  HERE\n", "LIMIT", (1, 2)),
    ("a.cpp", "namespace n {\nclass A {\npublic:\n  int run() const {\n    HERE;\n  }\n};\n}\n", "A run", (4, 6)),
    ("a.cpp", "template <class T>\nT& A<T>::run() {\n  HERE;\n}\n", "run", (1, 4)),
    ("A.cs", "namespace N\n{\n    class A\n    {\n        [Test]\n        int Run()\n        {\n            HERE();\n        }\n    }\n}\n", "A Run", (5, 9)),
    ("a.rb", "module A\n  def self.run(x)\n    y = HERE\n  rescue E\n    z\n  end\nend\n", "A run", (2, 6)),
    ("a.php", "<?php\nclass A\n{\n    public function run($x)\n    {\n        HERE();\n    }\n}\n", "A run", (4, 7)),
    ("a.kt", "class A {\n    fun run(x: Int) {\n        HERE()\n    }\n}\n", "A run", (2, 4)),
];

#[test]
fn each_language_gives_its_definitions() {
    let mut wrong = Vec::new();
    for (&(path, text, names, lines), ending) in SAMPLES.iter().cartesian_product(["\n", "\r\n"]) {
        let line = text.lines().position(|line| line.contains("HERE")).unwrap() as u32 + 1;
        let source = source(path, &text.replace('\n', ending));
        let found = source.definitions(line).into_iter().map(|it| it.name).join(" ");
        let enclosing = source.enclosing(line).map(|it| (it.first, it.last));
        if (found.as_str(), enclosing) != (names, Some(lines)) {
            wrong.push(format!("{path}: {found} {enclosing:?}, not {names} {lines:?}"));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn an_edit_breaks_the_syntax_only_when_it_adds_an_error() {
    let python = "def f(x):\n    y = 1\n    return y\n";
    for (path, text, replacement, breaks) in [
        ("a.rs", "fn f() {\n    g(1);\n}\n", "    if a {\n        g(2);\n    }", false),
        ("a.rs", "fn f() {\n    g(1);\n}\n", "    g(2);\n}", true),
        ("a.java", "class A { void f() {\n  g(1);\n} }\n", "  g(2)", true),
        ("a.c", "API(int) EXTERN f() {\n  g(1);\n}\n", "  g(2);", false),
        ("a.c", "API(int) EXTERN f() {\n  g(1);\n}\n", "  if (a) { g(2);", true),
        ("a.py", python, "    y = ('(',\n  2)", false),
        ("a.py", python, "        y = 2", true),
        ("a.py", python, "    if x:", true),
        ("a.kt", "fun f() {\n  g(1)\n}\n", "  g(\")\") // (", false),
        ("a.kt", "fun f() {\n  g(1)\n}\n", "  g(h(2)", true),
        ("a.md", "One\ntwo\n", "1) two", false),
    ] {
        let second_line = source(path, text).layout.span(2);
        let found =
            syntax::breaks(text, second_line, &format!("{replacement}\n"), Language::of(path));
        assert_eq!(found, breaks, "{path}: {replacement}");
    }
}

/// A file, what opens it, a member that it has many of, and what closes it.
#[rustfmt::skip]
const LONG_FILES: &[(&str, &str, &str, &str)] = &[
    ("a.py", "import a\n", "@b\ndef f(x):\n    if x:\n        g(x,\n          1)\n    else:\n        h()\n\nY = 1\n", ""),
    ("a.py", "class A:\n", "    def f(x):\n        try:\n            g(x)\n        except E:\n            h()\n\n", "z = 1\n"),
    ("a.rs", "impl A {\n", "    #[inline]\n    fn f() {\n        // One.\n        g(1);\n    }\n\n", "}\n"),
    ("A.java", "class A {\n", "  int x;\n  void f() {\n    if (a) {\n      g(1);\n    }\n  }\n", "}\n"),
    ("a.js", "const all = [\n", "  {\n    a: 1,\n    b() {\n      g(1);\n    },\n  },\n", "];\n"),
    ("a.go", "package a\n", "func f() {\n\tswitch x {\n\tcase 1:\n\t\tg(1)\n\t}\n}\n", ""),
    ("a.c", "#ifdef A\n", "static int\nf(void)\n{\n  g(1);\n}\n", "#endif\n"),
    ("a.php", "<?php\n", "function f()\n{\n    g(1);\n}\n", ""),
    ("a.kt", "class A {\n", "  fun f() {\n    g(1)\n  }\n", "}\n"),
];

#[test]
fn the_code_around_an_edit_judges_it_as_the_whole_file_does() {
    let (random, mut verdicts) = (&mut fastrand::Rng::with_seed(1), Vec::new());
    for &(path, opening, member, closing) in LONG_FILES {
        let text = [opening, &member.repeat(40), closing].concat();
        let source = source(path, &text);
        for _ in 0..60 {
            let first = random.u32(1..source.text.line_count());
            let last = first + random.u32(..2);
            let span = source.layout.span(first).start..source.layout.span(last).end;
            let old = &text[span.clone()];
            let new = match random.u8(..6) {
                0 => old.replace('1', "2"),
                1 => old.repeat(2),
                2 => format!("  {old}"),
                3 => old.replacen(['(', '{', ':', ';', ','], "", 1),
                4 => "\n".to_owned(),
                _ => source.line(random.u32(2..10)).to_owned(),
            };
            let Some(verdict) = source.breaks_context(first..=last, &new) else {
                continue;
            };
            let whole = syntax::breaks(&text, span, &new, source.language);
            assert_eq!(verdict, whole, "{path}:{first}: {old:?} to {new:?}");
            verdicts.push(verdict);
        }
    }
    let counts = verdicts.into_iter().counts();
    assert!(counts[&true] > 100 && counts[&false] > 200, "{counts:?}");
}

#[test]
fn ambiguous_text_does_not_overflow_the_stack() {
    let text = format!("a;\nfn g() {{\n{}", "(,".repeat(30_000));
    assert!(syntax::breaks(&text, 0..3, "(\n", Language::of("a.ts")));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_encloses_a_line_contains_it_in_any_text(
        sample in 0..SAMPLES.len(),
        pieces in prop::collection::vec(prop::sample::select(vec![
            "\n", "\n", "\n  ", "\n    ", "\r\n", "fn f", "def g", "class É", "é", "(", ")", "{", "}",
            ":", "\"", "'", "`", "\\", "/*", "*/", "//", "#", "r#", "@", " = ", "'''",
        ]), 0..40),
    ) {
        let source = source(SAMPLES[sample].0, &pieces.concat());
        for line in 0..source.text.line_count() + 2 {
            prop_assert!(source.enclosing(line).is_none_or(|it| it.lines().contains(&line)));
            prop_assert!(excerpt::usage(&source, line).contains(&line));
            prop_assert!(changed_symbol::names(&source, line).all(|name| source.line(line).contains(name)));
        }
    }
}
