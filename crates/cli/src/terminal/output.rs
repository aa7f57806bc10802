//! Results go to standard output, as text or JSON; remarks and progress go to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::Text;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Output {
    /// Print the result as one JSON document
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    /// Prints a command's one result: as JSON, or as `describe` words it.
    pub fn result<T: Serialize>(self, result: &T, describe: impl FnOnce(&mut Text)) -> Result<()> {
        if self.json {
            return Self::raw(format!("{}\n", serde_json::to_string_pretty(result)?).as_bytes()).map(drop);
        }
        let mut text = Text::default();
        describe(&mut text);
        Self::raw(text.as_str().as_bytes()).map(drop)
    }

    /// Says whether anyone is still reading: a reader that has seen enough, such as `head`, is no error.
    pub fn raw(bytes: &[u8]) -> Result<bool> {
        match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).context("cannot write to standard output"),
        }
    }

    pub fn remark(self, describe: impl FnOnce(&mut Text)) {
        let mut text = Text::default();
        describe(&mut text);
        // With standard error gone, there is nowhere left to report that.
        let _ = io::stderr().write_all(text.as_str().as_bytes());
    }

    pub fn warn(self, warning: impl Display) {
        self.remark(|text| {
            text.line(format_args!("warning: {warning}"));
        });
    }

    /// With `--json`, a script finds the error where it expects the result.
    pub fn error(self, error: &anyhow::Error) {
        let message = format!("{error:#}");
        self.remark(|text| {
            for line in format!("error: {message}").lines() {
                text.line(line);
            }
        });
        if self.json {
            let _ = self.result(&serde_json::json!({ "error": message }), |_| {});
        }
    }

    /// For work that has nothing to count.
    pub fn spinner(self, what: &'static str) -> ProgressBar {
        self.progress(what, None).with_style(ProgressStyle::default_spinner())
    }

    /// A bar, or a count if the total is unknown. It shows only on a terminal, and goes when dropped.
    pub fn progress(self, what: &'static str, total: Option<u64>) -> ProgressBar {
        let (bar, template) = match total {
            Some(total) => (ProgressBar::new(total), "{msg} {wide_bar} {human_pos}/{human_len} ({eta} left)"),
            None => (ProgressBar::new_spinner(), "{spinner} {msg} {human_pos}"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = bar.with_style(style).with_message(what).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(100));
        bar
    }
}
