fn main() -> std::process::ExitCode {
    let about = "Fulfils the payments that oncepaid-ingest records. Run as many as you like";
    oncepaid_service::main("oncepaid-worker", about, oncepaid_worker::standalone)
}
