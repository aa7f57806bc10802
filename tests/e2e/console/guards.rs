//! The token, the Host check, CSRF, the content security policy, escaping and read-only mode.

use oncepaid_devkit::{Answer, Receiver, System, assert_mentions, http_client};
use oncepaid_sim::{Checkout, Price};
use reqwest::header::{CONTENT_SECURITY_POLICY, COOKIE, HOST, LOCATION, ORIGIN, SET_COOKIE};
use reqwest::{Method, RequestBuilder};

use super::{Console, PACK, between, held_order};

const ACTIONS: [&str; 4] = ["/replay", "/redeliver", "/dismiss", "/adjust"];

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn only_the_printed_link_opens_the_console() {
    let system = System::builder().idle().start().await;
    let (console, other) = (Console::open(&system, &[]).await, Console::open(&system, &[]).await);
    let welcome = http_client().get(&console.link).send().await.unwrap();
    assert_eq!(welcome.headers()[LOCATION], format!("{}/", console.home), "the token leaves the address bar");
    assert_mentions(welcome.headers()[SET_COOKIE].to_str().unwrap(), &["HttpOnly", "SameSite=Lax"]);

    let (name, token) = console.cookie.split_once('=').unwrap();
    assert!(!console.page("/").await.contains(token));
    let others_token = other.cookie.split_once('=').unwrap().1;
    for path in ["/", "/orders", "/search", "/event", "/nowhere"].into_iter().chain(ACTIONS) {
        let url = format!("{}{path}", console.origin);
        for wrong in ["", &token[1..], others_token] {
            let request = http_client().get(&url).query(&[("token", wrong)]).header(COOKIE, format!("{name}={wrong}"));
            assert_eq!(status(request).await, 401, "{path} with {wrong:?}");
        }
        assert_eq!(status(http_client().post(&url)).await, 401, "{path}");
    }
    let both = http_client().get(&console.origin).header(COOKIE, format!("{}; {}", other.cookie, console.cookie));
    assert_eq!(status(both).await, 200, "two consoles can be open in one browser");
}

#[tokio::test]
async fn it_answers_only_to_loopback_and_allowed_names() {
    let system = System::builder().idle().start().await;
    let console = Console::open(&system, &["--allow-host", "Ops.example"]).await;
    for (host, expected) in [
        ("localhost:9999", 200),
        ("[::1]:8090", 200),
        ("ops.example", 200),
        ("other.example", 421),
        ("localhost.other.example", 421),
        ("127.0.0.1.other.example:8090", 421),
    ] {
        assert_eq!(status(console.request(Method::GET, "/").header(HOST, host)).await, expected, "{host}");
    }
    assert_eq!(status(http_client().get(&console.link).header(HOST, "other.example")).await, 421);

    let refused = system.cli(&["console", "--listen", "0.0.0.0:0"]).await.expect_code(2);
    assert_mentions(&refused.stderr, &["loopback", "--allow-host"]);
    let taken = system.cli(&["console", "--listen", console.origin.trim_start_matches("http://")]).await.expect_code(1);
    assert_mentions(&taken.stderr, &["cannot listen", "--listen"]);
}

#[tokio::test]
async fn an_action_needs_the_forms_token_and_our_own_origin() {
    let system = System::builder().idle().start().await;
    let console = Console::open(&system, &[]).await;
    for action in ACTIONS {
        for csrf in ["", "guessed"] {
            let fields = [("id", "ann"), ("amount", "5"), ("note", "gift"), ("key", "k"), ("csrf", csrf)];
            assert_eq!(status(console.request(Method::POST, action).form(&fields)).await, 403, "{action}");
        }
    }
    let gift = "/adjust?id=ann&amount=5&note=gift";
    for origin in ["https://other.example", "http://127.0.0.1:1", "null"] {
        assert_eq!(status(console.form(gift, &[]).await.header(ORIGIN, origin)).await, 403, "{origin}");
    }
    assert_eq!(system.db.count("oncepaid.operator_actions").await, 0);
    assert_eq!(status(console.form(gift, &[]).await.header(ORIGIN, &console.origin)).await, 303);
    assert_eq!(system.balance("ann").await, 5);
}

#[tokio::test]
async fn every_answer_carries_a_strict_policy() {
    let system = System::builder().idle().start().await;
    let console = Console::open(&system, &[]).await;
    let requests = ["/", "/nowhere", "/assets/console.js"].map(|path| console.request(Method::GET, path));
    let unwelcome =
        [http_client().get(&console.origin), http_client().get(&console.link).header(HOST, "other.example")];
    for request in requests.into_iter().chain(unwelcome) {
        let response = request.send().await.unwrap();
        let policy = response.headers()[CONTENT_SECURITY_POLICY].to_str().unwrap();
        assert_mentions(policy, &["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'", "form-action"]);
        assert!(!policy.contains("unsafe") && !policy.contains("http"), "{policy}");
        assert_eq!(response.headers()["cache-control"], "no-store");
    }
}

#[tokio::test]
async fn buyers_text_stays_text_on_every_page() {
    const MARKUP: &str = r#""'><marquee x=`y`>{{ 6 * 7 }}&b=/.."#;
    let receiver = Receiver::start();
    receiver.answer(Answer::status(500).body(MARKUP));
    let system = System::start(&format!("{PACK}{}", receiver.hook("app", &["order.fulfilled"]))).await;
    system.stripe.price(Price::one_time("price_pack", 500).name(MARKUP));
    let sale = system.buy(Checkout::of("price_pack").user(MARKUP).email(MARKUP).metadata(MARKUP, MARKUP)).await;
    held_order(&system, &format!("{MARKUP}@example.com")).await;
    system.wait_for_job("failures > 0").await;
    system.cli(&["adjust", MARKUP, "1", "--note", MARKUP, "--operator", MARKUP, "--yes"]).await.success();

    let console = Console::open(&system, &[]).await;
    let email = format!("{MARKUP}@example.com");
    for (path, query) in [
        ("/", &[][..]),
        ("/attention", &[]),
        ("/orders", &[]),
        ("/orders", &[("reason", MARKUP)]),
        ("/jobs", &[("lane", MARKUP)]),
        ("/history", &[]),
        ("/search", &[("q", &email)]),
        ("/order", &[("id", &sale.id)]),
        ("/order", &[("id", MARKUP)]),
        ("/user", &[("id", MARKUP)]),
        ("/event", &[("id", &sale.event().id)]),
        ("/replay", &[("id", &sale.id), ("user", MARKUP), ("note", MARKUP), ("preview", "1")]),
        ("/adjust", &[("id", MARKUP), ("amount", "1"), ("note", MARKUP), ("key", "k")]),
        ("/adjust", &[("id", MARKUP), ("amount", MARKUP), ("note", MARKUP), ("key", "k")]),
        ("/subscriptions", &[("cause", MARKUP)]),
    ] {
        let page = console.request(Method::GET, path).query(query).send().await.unwrap().text().await.unwrap();
        assert!(page.contains("&lt;marquee") && !page.contains("<marquee"), "{path}:\n{page}");
        assert!(!page.contains(" style=") && !page.contains("<script>"), "{path} has inline style or script");
    }
    let order = console.page(&format!("/order?id={}", sale.id)).await;
    let user = between(&order, r#"href="./user"#, "\"").next().unwrap();
    assert_mentions(&console.page(&format!("/user{user}")).await, &[r#"id="credits">101<"#]);
}

#[tokio::test]
async fn a_read_only_console_offers_no_action_and_refuses_each() {
    let system = System::start(PACK).await;
    let order = held_order(&system, "ann@example.com").await;
    system.cli(&["adjust", "ann", "5", "--note", "gift", "--yes"]).await.success();
    let console = Console::open(&system, &["--read-only"]).await;

    let order_page = format!("/order?id={order}");
    for path in ["/attention", "/orders?status=held", "/search?q=ann@example.com", "/user?id=ann", &order_page] {
        let page = console.page(path).await;
        assert_mentions(&page, &["Read-only"]);
        assert!(!ACTIONS.iter().any(|action| page.contains(&format!("\".{action}"))), "{path}:\n{page}");
    }
    for (action, method) in ACTIONS.iter().flat_map(|action| [(action, Method::GET), (action, Method::POST)]) {
        let response = console.request(method, action).form(&[("id", &order)]).send().await.unwrap();
        assert_eq!(response.status(), 403);
        assert_mentions(&response.text().await.unwrap(), &["is read-only"]);
    }
}
