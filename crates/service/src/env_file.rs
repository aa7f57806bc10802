//! Reads `.env`.

use std::{env, io, path::Path};

use anyhow::{Result, bail};
use dotenv::{EnvLoader, EnvMap, EnvSequence, Error};

/// Sets the file's variables, except those that the environment already gives a value. A missing file is fine.
pub fn load(path: &Path) -> Result<()> {
    // A folder of this name is a Python virtual environment.
    if !path.exists() || path.is_dir() {
        return Ok(());
    }
    for (name, value) in read(EnvLoader::with_path(path))? {
        if env::var(&name).unwrap_or_default().trim().is_empty() {
            #[expect(unsafe_code, reason = "`parse` calls this before there is a second thread")]
            unsafe {
                env::set_var(name, value)
            };
        }
    }
    Ok(())
}

/// The library's own message would quote the line, which may be a secret.
fn read(file: EnvLoader) -> Result<EnvMap> {
    match file.sequence(EnvSequence::InputOnly).load() {
        Err(Error::Parse(error, _)) => {
            bail!("cannot read .env: line {}: {}. Write each setting as NAME=value", error.line(), error.kind())
        }
        Err(Error::Io(error, _)) if error.kind() == io::ErrorKind::InvalidData => bail!("save .env as UTF-8 text"),
        variables => Ok(variables?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_values_as_people_write_them() {
        for (text, expected) in [
            ("\u{feff}A=one\r\nB=two\r\n", "one"),
            ("# note\n\n  export A = one two  # why", "one two"),
            ("A=pa$word$1#x'y\\z", "pa$word$1#x'y\\z"),
            ("A=\"pa$word # \\\"x\\\"\" # why", "pa$word # \"x\""),
            ("B=two\nA=${B}", "${B}"),
            ("A=first\nA=é", "é"),
            ("A= # unset", ""),
        ] {
            assert_eq!(read(EnvLoader::with_reader(text.as_bytes())).unwrap().var("A").unwrap(), expected, "{text:?}");
        }
    }

    #[test]
    fn errors_name_the_line_but_not_its_text() {
        for line in ["hunter2", "A='hunter2", "A=\"hunter2\"x", "A=hunter2\0"] {
            let error = read(EnvLoader::with_reader(format!("B=1\n{line}").as_bytes())).unwrap_err().to_string();
            assert!(error.contains("line 2: ") && !error.contains("hunter2"), "{error}");
        }
    }
}
