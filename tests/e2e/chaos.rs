//! A short `cargo xtask chaos`. It is the longest test, and its module's name lets it start early.

use oncepaid_devkit::output_of;

use crate::xtask::xtask;

#[tokio::test]
async fn a_short_chaos_run_loses_and_doubles_nothing() {
    let report = output_of(xtask(&["chaos", "--seed", "2", "--orders", "300"])).await.unwrap();
    assert!(report.contains("300 orders"), "{report}");
    assert!(!report.contains("of which 0 gave credits back"), "{report}");
    assert!(report.contains("After the faults: 0 lost, 0 doubled, 0 wrong"), "{report}");
    assert!(report.contains("After a restore and reconcile: 0 lost, 0 doubled, 0 wrong"), "{report}");
}
