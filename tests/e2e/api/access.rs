//! The token, the API's isolation from webhooks, and its OpenAPI document.

use futures_util::future::join_all;
use oncepaid_devkit::{API_TOKEN, System, send};
use oncepaid_sim::Checkout;
use reqwest::Method;
use serde_json::json;

const TOKEN_ROUTES: [(Method, &str); 3] = [
    (Method::POST, "/v1/checkout-sessions/cs_1/fulfill"),
    (Method::GET, "/v1/users/u_1"),
    (Method::POST, "/v1/users/u_1/credits/spend"),
];

#[tokio::test]
async fn only_the_exact_token_opens_a_route() {
    let system = System::builder().workers(0).start().await;
    let request = |method, path| system.http.request(method, format!("{}{path}", system.ingests[0].url));
    let wrong = [
        String::new(),
        "Bearer".into(),
        API_TOKEN.into(),
        format!("Basic {API_TOKEN}"),
        format!("Bearer {API_TOKEN}x"),
    ];
    for (method, path) in TOKEN_ROUTES {
        for header in &wrong {
            let response = request(method.clone(), path).header("authorization", header).send().await.unwrap();
            assert_eq!(response.status(), 401, "{path} with {header:?}");
            assert_eq!(response.headers()["www-authenticate"], "Bearer");
        }
    }
    assert_eq!(system.db.count("oncepaid.jobs").await, 0);

    let accepted = request(Method::GET, "/v1/users/u_1").header("authorization", format!("bearer {API_TOKEN}"));
    let response = accepted.send().await.unwrap();
    assert_eq!(response.status(), 200);
    assert_eq!(response.headers()["cache-control"], "no-store");
}

#[tokio::test]
async fn without_a_token_each_route_that_needs_it_is_off() {
    let system = System::builder().workers(0).env("ONCEPAID_API_TOKEN", " ").start().await;
    for (method, path) in TOKEN_ROUTES {
        let (status, problem) = send(system.api(method, path)).await;
        assert_eq!((status, &problem["code"]), (404, &json!("api_is_off")), "{path}");
    }
}

#[tokio::test]
async fn stuck_licence_checks_and_app_calls_hold_up_nothing_above_them() {
    let system = System::builder().workers(0).start().await;
    let mut locks = system.db.pool.begin().await.unwrap();
    sqlx::raw_sql("lock oncepaid.license_keys").execute(&mut *locks).await.unwrap();
    let validate = || system.http.post(format!("{}/v1/licenses/validate", system.ingests[0].url));
    let mut calls: Vec<_> = (0..20).map(|_| tokio::spawn(send(validate().json(&json!({"key": "K"}))))).collect();
    system.db.until_blocked(1).await;
    let spend = system.api(Method::POST, "/v1/users/u_1/credits/spend").header("idempotency-key", "k");
    assert_eq!(send(spend.json(&json!({"amount": 1}))).await.0, 402);

    calls.extend((0..20).map(|_| tokio::spawn(send(system.api(Method::GET, "/v1/users/u_1")))));
    system.db.until_blocked(2).await;
    system.buy(Checkout::of("price_pack")).await;
    assert!(calls.iter().all(|call| !call.is_finished()), "the webhook was answered while they were stuck");
    drop(locks);
    assert!(join_all(calls).await.into_iter().all(|answer| answer.unwrap().0 == 200));
}

#[tokio::test]
async fn the_openapi_document_describes_the_routes_as_they_answer() {
    let system = System::builder().workers(0).start().await;
    let (_, document) = system.get("/v1/openapi.json").await;
    // The TypeScript client's types are made from this copy.
    expect_test::expect_file!["../../../client/openapi.json"].assert_eq(&format!("{document:#}\n"));
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 11);
    for (path, operations) in paths {
        let method = operations.as_object().unwrap().keys().next().unwrap().to_uppercase().parse().unwrap();
        let (_, answer) = send(system.api(method, &path.replace(['{', '}'], ""))).await;
        assert!(answer["code"] != "no_such_route" && answer["code"] != "wrong_method", "{path}: {answer}");
    }

    let schemas = &document["components"]["schemas"];
    for reference in document.to_string().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(schemas[name].is_object(), "{name} is not defined");
    }
    let (_, user) = system.get("/v1/users/u_1").await;
    assert!(user.as_object().unwrap().keys().eq(schemas["UserGrants"]["properties"].as_object().unwrap().keys()));
    assert_eq!(
        schemas["OrderData"]["required"].as_array().unwrap().len(),
        schemas["OrderData"]["properties"].as_object().unwrap().len()
    );
    assert_eq!(schemas["SpendRequest"]["required"], serde_json::json!(["amount"]));
    assert_eq!(schemas["SubscriptionData"]["properties"]["cancel_at"]["format"], "date-time");
}
