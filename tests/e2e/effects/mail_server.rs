//! A real SMTP server on loopback: aiosmtpd, with `mail_handler.py`.

use std::{fs, process::Command};

use oncepaid_devkit::{Certificate, Process, free_port, install::AIOSMTPD, is_listening, until};
use serde_json::Value;
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq)]
pub enum Security {
    Tls,
    StartTls,
    Plaintext,
}

pub struct MailServer {
    pub port: u16,
    process: Process,
    security: Security,
    certificate: Certificate,
    dir: TempDir,
}

impl MailServer {
    pub async fn start(security: Security) -> Self {
        let (dir, port, certificate) = (TempDir::new().unwrap(), free_port(), Certificate::new().await);
        fs::write(dir.path().join("mail_handler.py"), include_str!("mail_handler.py")).unwrap();
        fs::write(dir.path().join("password"), "").unwrap();
        let mut command = Command::new(AIOSMTPD.locate().unwrap().join("aiosmtpd"));
        command.current_dir(&dir).env("PYTHONPATH", dir.path());
        command.args(["--nosetuid", "--class", "mail_handler.Handler", "--listen", &format!("127.0.0.1:{port}")]);
        if security != Security::Plaintext {
            let flag = if security == Security::Tls { "--smtps" } else { "--tls" };
            command.arg(format!("{flag}cert")).arg(certificate.file("server.crt"));
            command.arg(format!("{flag}key")).arg(certificate.file("server.key"));
        }
        let mut process = Process::spawn(&mut command, &dir.path().join("log")).unwrap();
        process.started("aiosmtpd", async || is_listening(port).await).await.unwrap();
        Self { port, process, security, certificate, dir }
    }

    /// A value for `SMTP_URL` that trusts this server. `login` is empty, or `user:password@`.
    pub fn url(&self, login: &str) -> String {
        let scheme = if self.security == Security::Tls { "smtps" } else { "smtp" };
        let trust = format!("?ca_file={}", self.certificate.file("server.crt").display());
        let query = if self.security == Security::Plaintext { "" } else { &trust };
        format!("{scheme}://{login}127.0.0.1:{}{query}", self.port)
    }

    pub fn demand_password(&self, password: &str) {
        fs::write(self.dir.path().join("password"), password).unwrap();
    }

    fn reports(&self, field: &str) -> Vec<Value> {
        let log = self.process.log();
        let reports = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        reports.filter(|report| report.get(field).is_some()).collect()
    }

    pub fn logins(&self) -> Vec<Value> {
        self.reports("login")
    }

    pub fn messages(&self) -> Vec<Value> {
        self.reports("recipients")
    }

    /// Waits for a message whose only recipient is `address`.
    pub async fn message_to(&self, address: &str) -> Value {
        let find = || self.messages().into_iter().find(|message| message["recipients"] == Value::from([address]));
        until(&format!("{address} has an email"), async || find().is_some()).await;
        find().unwrap()
    }
}
