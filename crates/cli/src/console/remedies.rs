//! The engine's messages name commands, between backticks. Here each becomes a link to the page that does the same.

use serde::Serialize;

use super::links;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Part {
    text: String,
    is_code: bool,
    href: Option<String>,
}

/// A command's words as part of a sentence, and its page if it says enough for one. None if only a terminal can run it.
fn in_console(command: &str, can_act: bool) -> Option<(&'static str, Option<String>)> {
    let words: Vec<&str> = command.strip_prefix("oncepaid ")?.split(' ').collect();
    let flag = |name| words.iter().skip_while(|word| **word != name).nth(1).copied();
    let id = words.get(1).copied().filter(|word| !word.starts_with("--") && !["ORDER_ID", "KEY"].contains(word));
    let page = |path, fields: &[(&'static str, Option<&str>)]| {
        Some(links::to(path, fields.iter().filter_map(|(name, value)| Some((*name, (*value)?)))))
    };
    let form = |path, fields: &[_]| page(path, fields).filter(|_| can_act);
    let of_one = |path| id.and_then(|_| form(path, &[("id", id)]));
    Some(match words[0] {
        "replay" if words.contains(&"--held") => {
            ("replay them", form("/replay", &[("state", Some("held")), ("reason", flag("--reason"))]))
        }
        "replay" if words.contains(&"--user") => ("replay it with its user", of_one("/replay")),
        "replay" => ("replay it", of_one("/replay")),
        "redeliver" if words.contains(&"--to") => ("send the order's email to another address", of_one("/redeliver")),
        "redeliver" => ("Redeliver", of_one("/redeliver")),
        "reconcile" => ("a reconcile", form("/reconcile", &[("since", flag("--since"))])),
        "link" => ("set a user", None),
        "transfer" => ("a transfer", None),
        "dismiss" => ("a dismissal", None),
        "show" => ("a search", page("/search", &[("q", id)])),
        "jobs" => ("the jobs", page("/jobs", &[("lane", flag("--lane"))])),
        "status" => ("Needs attention", page("/attention", &[])),
        _ => return None,
    })
}

pub fn parts(message: &str, can_act: bool) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    for (place, piece) in message.split('`').enumerate() {
        let is_code = place % 2 == 1;
        let Some((words, href)) = in_console(piece, can_act).filter(|_| is_code) else {
            parts.push(Part { text: piece.to_owned(), is_code, href: None });
            continue;
        };
        let before = &mut parts.last_mut().expect("text comes before each command").text;
        // A command is run, and a link stands by itself.
        if before.to_lowercase().ends_with("run ") {
            before.truncate(before.len() - "run ".len());
        }
        let mut text = words.to_owned();
        if before.is_empty() || before.ends_with(". ") {
            text[..1].make_ascii_uppercase();
        }
        parts.push(Part { text, is_code: false, href });
    }
    parts
}

#[cfg(test)]
mod tests {
    use oncepaid_core::Code;
    use strum::VariantArray;

    use super::*;

    #[test]
    fn no_reason_sends_a_browser_to_the_terminal_but_to_go_live() {
        for code in Code::VARIANTS {
            let commands = parts(&code.reason().about("cs_1").text, true).into_iter().filter(|part| part.is_code);
            for Part { text, .. } in commands.filter(|part| part.text.starts_with("oncepaid")) {
                assert_eq!(text, "oncepaid go-live", "{code}");
            }
        }
    }

    #[test]
    fn a_read_only_console_gets_the_words_and_no_link() {
        let reason = Code::BeforeCutover.reason().about("cs_1").text;
        let replay = |can_act| parts(&reason, can_act).into_iter().find(|part| part.text == "replay it").unwrap().href;
        assert_eq!((replay(true).as_deref(), replay(false)), (Some("./replay?id=cs_1"), None));
    }
}
