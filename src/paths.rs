//! A path's parts, and what it says about its file: whether that is source, prose, data or a test.
//!
//! Paths are relative to the repository and written with `/`. The lists hold words separated by
//! spaces, which match in any letter case. Some questions have a narrow and a wide answer: the
//! narrow one is for callers that fail a file or silence a check, and the wide one is for callers
//! that only sort or weigh files.

use crate::text::is_listed;

const SOURCE_EXTENSIONS: &str = "asm astro bash bat bazel bzl c cc cfg cjs clj cmake cmd conf cpp \
    cr cs cshtml cts cu cxx dart dockerfile ejs elm erb erl ex exs fish fs gemspec go gradle \
    graphql groovy h hcl hh hpp hs htm html ini java jl js jsp jsx kt kts lua m mjs mk ml mm mts \
    nim nix php pl pm properties proto ps1 psm1 py pyi pyx r rake rb rs s scala sh sol sql svelte \
    swift tf toml ts tsx v vb vbs vue yaml yml zig zsh";
const SOURCE_NAMES: &str = "build cmakelists.txt composer.json dockerfile gemfile jenkinsfile \
    justfile makefile package.json rakefile";
const DOCUMENT_EXTENSIONS: &str = "adoc md mdc mdx rst txt";
const DATA_EXTENSIONS: &str = "csv dat drawio excalidraw geojson gltf golden har json jsonl lock \
    log map ndjson pdf snap svg topojson tsv";
const LOCK_FILES: &str = ".terraform.lock.hcl bun.lock cabal.project.freeze cargo.lock \
    cartfile.resolved chart.lock composer.lock conan.lock deno.lock flake.lock gemfile.lock go.sum \
    go.work.sum gopkg.lock gradle.lockfile mix.lock module.bazel.lock npm-shrinkwrap.json \
    package-lock.json package.resolved packages.lock.json paket.lock pdm.lock pipfile.lock \
    pixi.lock pnpm-lock.yaml podfile.lock poetry.lock pubspec.lock pylock.toml renv.lock \
    stack.yaml.lock uv.lock yarn.lock";
const TEST_WORDS: &str =
    "fixture fixtures fuzz mock mocks snap snapshots spec test testdata testing tests";
const EXAMPLE_WORDS: &str = "bench benches benchmarks examples specs";
const SETTINGS_EXTENSIONS: &str = "cfg conf ini properties toml yaml yml";
const PRIVATE_WORDS: &str = "credential credentials local private secret secrets";
const SENSITIVE_STARTS: &str = "acl admin auth billing cert credential crypt encrypt jwt login \
    migrat oauth password payment permission sandbox secret secur session sql ssl tls token upload \
    webhook workflow";

/// Whether the file is known to be code that runs or configures something.
pub fn is_source(path: &str) -> bool {
    is_listed(file_name(path), SOURCE_NAMES) || has_extension(path, SOURCE_EXTENSIONS)
}

/// Whether the file may define or use names. Unlike [`is_source`], this includes unknown kinds.
pub fn may_be_code(path: &str) -> bool {
    !(is_prose(path)
        || has_extension(path, DATA_EXTENSIONS)
        || has_extension(path, "html out sum xml"))
}

/// Whether the file is written in Markdown or the like, and so may hold quotations and examples.
pub fn is_document(path: &str) -> bool {
    has_extension(path, DOCUMENT_EXTENSIONS) && !is_listed(file_name(path), SOURCE_NAMES)
}

/// Whether the file is mostly sentences for people: a document, or a catalogue of messages.
pub fn is_prose(path: &str) -> bool {
    is_document(path) || has_extension(path, "po")
}

/// Whether the file holds no logic, and is of a kind that programs may write on one line.
pub fn is_data_or_asset(path: &str) -> bool {
    (has_extension(path, DATA_EXTENSIONS) || has_extension(path, "css txt")) && !is_source(path)
}

/// Whether the file is named like the output of a JavaScript bundler.
pub fn is_bundle(path: &str) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    has_extension(path, "js cjs mjs")
        && [".min.", "-min.", ".bundle.", ".chunk."].iter().any(|part| name.contains(part))
}

/// Whether a package manager wrote the file to pin versions.
pub fn is_lock_file(path: &str) -> bool {
    is_listed(file_name(path), LOCK_FILES)
}

pub fn is_patch(path: &str) -> bool {
    has_extension(path, "diff patch rej")
}

pub fn is_translation(path: &str) -> bool {
    has_extension(path, "arb po strings xlf xliff") || is_in_folder(path, &["locale", "locales"])
}

/// Whether the file is in a copy of somebody else's code.
pub fn is_vendored(path: &str) -> bool {
    is_in_folder(path, &["node_modules", "third_party", "vendor"])
}

/// Whether the file is in a package that a tool has put there.
pub fn is_installed(path: &str) -> bool {
    is_vendored(path) || is_in_folder(path, &[".venv", "site-packages", "venv"])
}

/// Whether such a file often lies in a work tree and is never meant to be committed: an installed
/// package, a saved report, or the settings of one machine.
pub fn is_often_stray(path: &str) -> bool {
    let is_private = words(path).any(|word| is_listed(word, PRIVATE_WORDS));
    is_installed(path)
        || has_extension(path, "htm html")
        || file_name(path) == ".agent-review.toml"
        || (is_private && has_extension(path, SETTINGS_EXTENSIONS))
}

/// Whether the file is input or expected output of a test. Unlike a test's code, it is not run.
pub fn is_fixture(path: &str) -> bool {
    has_extension(path, "snap") || is_in_folder(path, &["fixtures", "testdata"])
}

/// Whether the file is a test, or belongs to one.
pub fn is_test(path: &str) -> bool {
    words(path).any(|word| {
        is_listed(word, TEST_WORDS) || word.ends_with("Test") || word.ends_with("Tests")
    })
}

/// Whether the file is probably not shipped. Unlike [`is_test`], this includes examples,
/// benchmarks and looser names such as `testutil`, where a committed key may well be real.
pub fn is_test_or_example(path: &str) -> bool {
    is_test(path)
        || words(path).any(|word| {
            is_listed(word, EXAMPLE_WORDS)
                || word.starts_with("test")
                || word.contains("Test")
                || word.ends_with("Benchmark")
        })
}

/// Whether a word of the path suggests code in which a defect costs most.
pub fn is_sensitive(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(|it: char| !it.is_alphanumeric());
    words.any(|word| SENSITIVE_STARTS.split(' ').any(|start| word.starts_with(start)))
}

/// The last part of `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `a/` and `a/b/` for `a/b/c`.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..=slash])
}

/// `path` without its empty, `.` and `..` parts. `None` if it leads out of the repository.
pub fn normalized(path: &str) -> Option<String> {
    if path.starts_with('/') {
        return None;
    }
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}

fn words(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '.', '_', '-'])
}

fn is_in_folder(path: &str, names: &[&str]) -> bool {
    path.split('/').any(|name| names.contains(&name))
}

fn has_extension(path: &str, list: &str) -> bool {
    file_name(path).rsplit_once('.').is_some_and(|(_, extension)| is_listed(extension, list))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_tells(question: fn(&str) -> bool, yes: &str, no: &str) {
        yes.split(' ').for_each(|path| assert!(question(path), "{path}"));
        no.split(' ').for_each(|path| assert!(!question(path), "{path}"));
    }

    #[test]
    fn a_known_name_outranks_its_extension() {
        assert_tells(
            is_source,
            "a/b.PY a/Makefile CMakeLists.txt package.json",
            "a.json py a.py/b",
        );
        assert_tells(is_prose, "README.MD a/notes.txt de.po", "a/CMakeLists.txt md a.md/b");
        assert_tells(is_data_or_asset, "a.json a.css a.txt", "package.json CMakeLists.txt a.html");
        assert_tells(may_be_code, "a.css a.unknown CMakeLists.txt", "a.md a.jsonl go.sum a.xml");
        assert_tells(is_lock_file, "a/Cargo.lock go.sum", "a.lock my-yarn.lock");
    }

    #[test]
    fn tests_are_told_by_whole_words() {
        let (tests, others) =
            ("tests/a.py a_test.go a.spec.ts ATest.java", "latest.py contest/a.c");
        let examples = "examples/a.py testutil/a.go TestBase.java benches/a.rs";
        assert_tells(is_test, tests, &format!("{others} {examples}"));
        assert_tells(is_test_or_example, &format!("{tests} {examples}"), others);
        assert_tells(is_sensitive, "src/OAuth2.rs db/migrations/1.rb", "oracle.py");
        assert_tells(is_fixture, "a/testdata/b.go a.snap", tests);
    }
}
