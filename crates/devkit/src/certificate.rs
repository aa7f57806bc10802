//! Certificates for servers that tests reach over TLS.

use std::{path::PathBuf, process::Command};

use tempfile::TempDir;

use crate::output_of;

/// A self-signed certificate for 127.0.0.1, and its key.
pub struct Certificate(TempDir);

impl Certificate {
    pub async fn new() -> Self {
        let dir = TempDir::new().expect("a temporary folder");
        let mut openssl = Command::new("openssl");
        openssl.current_dir(&dir).args(
            "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout server.key -out server.crt \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
                .split(' '),
        );
        output_of(openssl).await.expect("a certificate");
        Self(dir)
    }

    /// `server.crt` or `server.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}
