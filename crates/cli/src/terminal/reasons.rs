//! Narrowing a list or a replay to one group of what needs attention.

#[derive(Clone, Debug, clap::Args)]
pub struct Reasons {
    /// Only those with this reason code
    #[arg(long, value_name = "CODE")]
    pub reason: Option<String>,
    /// Only those whose reason is about this price or hook
    #[arg(long, value_name = "NAME")]
    pub cause: Option<String>,
}
