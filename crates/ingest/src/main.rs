fn main() -> std::process::ExitCode {
    let about = "Stores Stripe's webhooks before answering them, and serves the app API";
    oncepaid_service::main("oncepaid-ingest", about, oncepaid_ingest::standalone)
}
