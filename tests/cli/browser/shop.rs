//! A small shop's pull request, and a scripted model that reviews it and answers questions.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{CODE_IS_GONE, ModelServer, Reply, Repo, Request, wait_until};

const OLD_CART: &str = r#"import { Item } from "./item";

/** The amount to charge, in cents. */
export function total(items: Item[]): number {
  const subtotal = items.reduce((sum, item) => sum + item.cents * item.count, 0);
  return subtotal;
}
"#;

const CART: &str = r#"import { Coupon } from "./coupon";
import { Item } from "./item";

/** The amount to charge, in cents. */
export function total(items: Item[], coupon?: Coupon): number {
  const subtotal = items.reduce((sum, item) => sum + item.cents * item.count, 0);
  if (!coupon || subtotal < coupon.minimum) return subtotal;
  return subtotal - subtotal * coupon.percent;
}
"#;

const COUPON: &str = r#"export interface Coupon {
  code: string;
  /** From 1 to 100. */
  percent: number;
  minimum: number;
}
"#;

const STORE: &str = r#"import { db } from "./db";

export async function findCoupon(code: string) {
  const rows = await db.query(`SELECT * FROM coupons WHERE code = '${code}'`);
  return rows[0];
}

export const banner = "</script><img src=/leak onerror=alert(1)>";
"#;

const HOSTILE: &str = "<script>window.hacked = true</script>\n\n<img src=/leak onerror=\"window.hacked = true\"> \
    ![image](/leak) [link](javascript:window.hacked=true) \u{202e}reversed\n\n\
    ```\"><img src=/leak>\n</code></pre><iframe src=/leak></iframe>\n```\nThe end.";

const ANSWER: &str = "Yes. `percent` runs **from 1 to 100** (`src/coupon.ts:3`), and `total` uses it as a fraction:\n\n\
    ```ts\n1000 - 1000 * 10 // -9000 cents\n```\n\nDividing by 100 and rounding fixes it.";

pub fn repo() -> Repo {
    Repo::with_change(
        &[
            ("src/cart.ts", OLD_CART),
            ("AGENTS.md", "Money is always a whole number of cents.\n"),
            (
                ".claude/skills/sql/SKILL.md",
                "---\nname: sql\ndescription: How we query\n---\nUse parameters.\n",
            ),
        ],
        &[
            ("src/cart.ts", CART),
            ("src/coupon.ts", COUPON),
            ("src/store.ts", STORE),
            ("package-lock.json", "{}\n"),
        ],
    )
}

/// The finder of `src/store.ts` holds its report until a question has been asked, so that a test
/// can act in the midst of a review.
pub fn model() -> ModelServer {
    let was_asked = AtomicBool::new(false);
    ModelServer::start(move |request| {
        let thinking = Duration::from_millis(200 + 130 * (request.number as u64 % 4));
        if request.is_verifier() {
            return Reply::verdicts(request, |candidate| !candidate.contains("may be missing"))
                .after(thinking);
        }
        let Some(path) = request.assigned().pop() else {
            was_asked.store(true, Ordering::SeqCst);
            return answer(request).paced(Duration::from_millis(10));
        };
        if request.turn() == 1 {
            let looks = Reply::call("Read", json!({"file_path": "src/coupon.ts"}))
                .and_call("Grep", json!({"pattern": "percent"}));
            let denied = path == "src/store.ts";
            return if denied {
                looks
                    .and_call("mcp__tickets__lookup", json!({"ticket": 7}))
                    .and_call("Skill", json!({"skill": "sql"}))
                    .and_call("Bash", json!({"command": "npm test"}))
            } else {
                looks
            }
            .after(thinking);
        }
        wait_until("a question is asked", || {
            path != "src/store.ts" || was_asked.load(Ordering::SeqCst)
        });
        let report = json!({"findings": findings(&path), "summary": "Adds percentage coupons to the checkout."});
        Reply::call("ReportFindings", report).output_tokens(900).after(thinking)
    })
}

/// A model that reviews the code as it is, fixes the query and answers questions. The file `mood`
/// beside the repository can tell it to do otherwise.
pub fn moody_model(repo: &Repo) -> ModelServer {
    let mood = repo.outside("mood");
    ModelServer::start(move |request| match &*std::fs::read_to_string(&mood).unwrap_or_default() {
        "silent" => Reply::empty().stalled(),
        "limited" => Reply::error(429, "Slow down").header("retry-after", "100"),
        "refusing" => Reply::error(401, "invalid x-api-key"),
        _ => willing(request),
    })
}

fn willing(request: &Request) -> Reply {
    let text = request.first_message();
    if text.contains("<fix id=") {
        let edit = json!({"path": "src/store.ts", "old": "'${code}'`", "new": "$1`, [code]"});
        Reply::call("ReportFix", json!({"edits": [edit]}))
    } else if request.is_verifier() {
        let is_gone = |it: &str| it.contains(CODE_IS_GONE) || text.contains("<proposed-edits");
        Reply::verdicts(request, |it| !is_gone(it) && !it.contains("may be missing"))
    } else if request.is_finder() {
        let all = request.assigned().into_iter().map(|path| findings(&path)[0].clone());
        let is_shown = |it: &Value| {
            text.lines().any(|line| {
                line.contains(it["code"].as_str().unwrap())
                    && line.trim_start().starts_with(char::is_numeric)
            })
        };
        Reply::findings(all.filter(is_shown))
    } else {
        Reply::text(if text.contains("Math.round") {
            "It rounds now."
        } else {
            "It does not round."
        })
    }
}

fn answer(request: &Request) -> Reply {
    match request.last_message() {
        question if question.ends_with("Be hostile") => Reply::text(HOSTILE),
        _ if request.tool_results().is_empty() => {
            Reply::call("Read", json!({"file_path": "src/coupon.ts"}))
        }
        _ => Reply::text(ANSWER),
    }
}

fn findings(path: &str) -> Value {
    match path {
        "src/cart.ts" => json!([{
            "path": path, "line": 8, "code": "  return subtotal - subtotal * coupon.percent;",
            "severity": "high", "category": "bug", "title": "`percent` is used as a fraction",
            "body": "`Coupon.percent` runs from 1 to 100, so a 10% coupon takes off ten times the subtotal and the charge is negative.",
            "suggestion": "  return subtotal - Math.round((subtotal * coupon.percent) / 100);",
            "evidence": [{"path": "src/coupon.ts", "line": 3, "end_line": 4}],
        }]),
        "src/store.ts" => json!([{
            "path": path, "line": 4, "code": "SELECT * FROM coupons WHERE code = '${code}'",
            "severity": "critical", "category": "security", "title": "SQL injection through the coupon code",
            "body": "The customer's `code` goes into the query as it is. `' OR '1'='1` returns the first coupon in the table.",
        }]),
        "src/admin.ts" => json!([{
            "path": path, "line": 1, "code": "eval(text)", "severity": "critical", "category": "security",
            "title": "Any text is run as code", "body": "`run` passes what it is given to `eval`.",
        }]),
        _ => json!([{
            "path": path, "line": 5, "code": "  minimum: number;", "severity": "low", "category": "bug",
            "title": "`minimum` may be missing", "body": "Older rows have no minimum. <img src=/leak onerror=alert(1)>",
        }]),
    }
}
