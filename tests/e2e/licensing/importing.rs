//! Keys from another shop.

use oncepaid_devkit::assert_mentions;
use serde_json::json;

use super::{RECIPE, call, checkout, key_of, reason, shop};
use crate::effects::blocks;

#[tokio::test]
async fn imported_keys_validate_activate_expire_and_are_revoked_like_ours() {
    let system = shop().start().await;
    system.write_file("recipe.csv", blocks(RECIPE, "csv")[0]);
    system.write_file(
        "other.csv",
        "order_id;Licence Key;User Email;Status;Refunded?;Expires At\n\
         1001;ab12-cd34;bob@example.com;inactive;0;\n1001;ab12-cd34;Bob@example.com;inactive;0;\n\
         1002;OLD KEY/7;;active;0;2020-01-01\n1003;K3;;disabled;0;\n1004;K4;;active;1;\n",
    );
    for (file, new) in [("recipe.csv", 2), ("other.csv", 4), ("other.csv", 0)] {
        assert_eq!(system.cli(&["import", file, "--yes", "--json"]).await.success().json()["new"]["licenses"], new);
    }
    for (key, expected) in [("AB12-CD34", "active"), ("OLD KEY/7", "expired"), ("K3", "revoked"), ("K4", "revoked")] {
        assert_eq!(reason(&system, key, "d").await, expected, "{key}");
    }
    let key = "6F0E4C97-B72A4E69-A11BF6C4-AF6517E7";
    assert_eq!(call(&system, "activate", key, "a").await.1["entitlements"], json!(["desktop", "plugins"]));
    assert_eq!(call(&system, "activate", key, "b").await.0, 409);

    let order = system.db.value(&format!("select order_id from oncepaid.licenses where key = '{key}'")).await;
    let order = order.as_str().unwrap();
    assert_mentions(&system.cli(&["show", "ann@example.com"]).await.success().stdout, &[key, order]);
    for action in [&["replay", order][..], &["transfer", order, "--to=cat"], &["revoke", "AB12-CD34"]] {
        system.cli(&[action, &["--yes"]].concat()).await.success();
        system.until_idle().await;
    }
    assert_eq!([reason(&system, key, "a").await, reason(&system, "ab12-cd34", "d").await], ["active", "revoked"]);
    system.cli(&["revoke", order, "--yes"]).await.success();
    system.until_idle().await;
    system.cli(&["import", "recipe.csv", "--yes"]).await.success();
    assert_eq!(reason(&system, key, "a").await, "revoked");
    system.cli(&["audit"]).await.success();
}

#[tokio::test]
async fn a_key_with_two_owners_stops_the_import() {
    let system = shop().start().await;
    let ours = key_of(&system, &system.buy(checkout()).await.id).await;
    let between: String = (0..1500).map(|n| format!("K{n},x@example.com,\n")).collect();
    for (rows, cause) in [
        (
            format!("SAME,a@example.com,\n{between}SAME,b@example.com,"),
            "row 2 and row 1503 have the same licence key, with different owners",
        ),
        (format!("{ours},bob@example.com,"), "row 2: its licence key already belongs to someone else"),
        ("K,,01/02/2030".to_owned(), "could be read in two ways"),
        ("K,,\nExported today".to_owned(), "row 3: it has one cell"),
        ("1.23457E+17,,".to_owned(), "export the column as text"),
    ] {
        system.write_file("keys.csv", &format!("license_key,email,expires_at\n{rows}\n"));
        assert_mentions(&system.cli(&["import", "keys.csv", "--yes"]).await.expect_code(1).stderr, &[cause]);
    }
    assert_eq!(system.db.count("oncepaid.licenses").await, 1);
}
