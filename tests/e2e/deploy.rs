//! The files in deploy/, as shipped.

use std::{
    cell::Cell,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use futures_util::future::join_all;
use oncepaid_devkit::{CLI, Output, Process, System, WEBHOOK_SECRET, free_port, install::NGINX, is_listening, until};
use oncepaid_sim::{Checkout, Endpoint, Fault, Format};

const PACK: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100\n";
const SENDERS: usize = 4;

fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(path)
}

fn read_shipped(path: &str) -> String {
    fs::read_to_string(shipped(path)).unwrap()
}

/// nginx on the shipped configuration with only the ports changed, and its address.
async fn balancer(system: &System) -> (Process, String) {
    let (port, [first, second]) = (free_port(), [0, 1].map(|index| &system.ingests[index].url["http://".len()..]));
    let ingests = read_shipped("nginx/host.ingests").replace("127.0.0.1:8081", first).replace("127.0.0.1:8082", second);
    system.write_file("oncepaid.ingests", &ingests);
    let site = read_shipped("nginx/oncepaid.conf").replace("listen 8080", &format!("listen 127.0.0.1:{port}"));
    let folders =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {it};")).concat();
    let main = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
    let config = system.write_file("nginx.conf", &format!("{main} http {{ access_log off; {folders}\n{site} }}"));

    let mut command = Command::new(NGINX.locate().unwrap().join("nginx"));
    command.args(["-e", "stderr", "-p"]).arg(system.dir()).arg("-c").arg(config);
    let mut nginx = Process::spawn(&mut command, &system.dir().join("nginx.log")).unwrap();
    nginx.started("nginx", async || is_listening(port).await).await.unwrap();
    (nginx, format!("http://127.0.0.1:{port}"))
}

#[tokio::test]
async fn the_balancer_and_the_ingress_route_all_that_buyers_call() {
    let system = System::builder().env("ONCEPAID_BUYER_PAGES", "true").ingests(2).start().await;
    let ((_nginx, url), ingress) = (balancer(&system).await, read_shipped("kubernetes/ingest.yaml"));
    for (route, rest) in
        [("/v1/licenses", "/jwks.json"), ("/recover", ""), ("/thanks", "?session_id=x"), ("/statusz", "")]
    {
        let answer = system.http.get(format!("{url}{route}{rest}")).send().await.unwrap();
        assert!(answer.headers().contains_key("cache-control"), "nginx itself answered {route}");
        assert!(ingress.contains(&format!("path: {route},")), "{route}");
    }
}

#[tokio::test]
async fn no_delivery_fails_while_ingests_restart_in_turn_and_workers_scale() {
    let mut system = System::builder().config(PACK).ingests(2).start().await;
    let (nginx, url) = balancer(&system).await;
    let (stripe, endpoint) = (system.stripe.clone(), Endpoint::new(format!("{url}/webhooks/stripe"), WEBHOOK_SECRET));
    let (sold, is_over) = (Cell::new(0), Cell::new(false));

    let send = async || {
        while !is_over.get() {
            let sale = stripe.checkout(Checkout::of("price_pack").user(&format!("u_{}", sold.get() % 50)));
            let status = endpoint.post(&stripe.payload(sale.event(), Format::Snapshot)).await;
            assert_eq!(status, Some(200), "{}", nginx.log_tail());
            sold.set(sold.get() + 1);
            // Paces the load, so that the backlog stays small on a slow machine.
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    let more_sales = async || {
        let goal = sold.get() + 30;
        until("more sales are delivered", async || sold.get() >= goal).await;
    };
    let operate = async {
        more_sales().await;
        for _ in 0..3 {
            system.start_worker(&[]).await;
        }
        for ingest in &mut system.ingests {
            assert!(ingest.terminate().await.success());
            more_sales().await;
            ingest.restart().await;
        }
        for mut worker in system.workers.split_off(1) {
            assert!(worker.terminate().await.success());
            more_sales().await;
        }
        is_over.set(true);
    };
    tokio::join!(join_all((0..SENDERS).map(|_| send())), operate);

    system.until_idle().await;
    assert_eq!(system.db.count("oncepaid.orders where status = 'fulfilled'").await, sold.get());
    assert_eq!(system.db.value("select sum(balance) from oncepaid.credit_balances").await, 100 * sold.get());
    assert_eq!(system.http.get(format!("{url}/metrics")).send().await.unwrap().status(), 404);
    system.cli(&["audit"]).await.success();
}

async fn replay_script(system: &System, arguments: &[&str], input: &str) -> Output {
    let cli = system.command(CLI, &[]);
    let mut script = Command::new(shipped("replay.sh"));
    script.env_clear().envs(cli.get_envs().filter_map(|(name, value)| Some((name, value?))));
    script.env("PATH", std::env::var_os("PATH").unwrap()).env("ONCEPAID", cli.get_program());
    script.args(arguments).current_dir(system.dir());
    Output::of(script, input).await
}

#[tokio::test]
async fn the_replay_script_recovers_held_jobs() {
    let system = System::start(PACK).await;
    let mut ids = Vec::new();
    system.stripe.inject(Fault::Status(400).on("/v1/checkout/sessions"));
    for _ in 0..3 {
        ids.push(system.buy(Checkout::of("price_pack").user("ann")).await.id);
    }
    until("the jobs are held", async || system.db.count("oncepaid.jobs where run_at is null").await == 3).await;
    replay_script(&system, &["--yes"], "").await.expect_code(3);
    system.stripe.heal();

    assert!(replay_script(&system, &[], "").await.expect_code(2).stdout.contains("Would replay"));
    replay_script(&system, &["--dry-run", "--yes"], "").await.success();
    assert_eq!(system.balance("ann").await, 0);
    replay_script(&system, &["--yes", "-"], &ids[0]).await.success();
    assert_eq!(system.balance("ann").await, 100);
    replay_script(&system, &["--yes"], "").await.success();
    assert_eq!((system.balance("ann").await, system.db.count("oncepaid.jobs").await), (300, 0));
}

#[tokio::test]
async fn the_alerts_dashboard_and_autoscaler_ask_for_what_exists() {
    let mut system = System::start(PACK).await;
    let sale = system.buy(Checkout::of("price_pack").user("ann")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    system.get("/v1/users/ann").await;
    system.http.post(format!("{}/webhooks/stripe", system.ingests[0].url)).send().await.unwrap();

    let queries = read_shipped("prometheus/alerts.yml") + &read_shipped("grafana/oncepaid.json");
    let words = queries.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("oncepaid_")).collect::<std::collections::BTreeSet<_>>() {
        until(&format!("{name} is served"), async || {
            let served = system.ingests[0].metrics().await + &system.workers[0].metrics().await;
            served.lines().any(|line| line.split(['{', ' ']).next() == Some(name))
        })
        .await;
    }

    let autoscaler = read_shipped("kubernetes/autoscaling.yaml");
    let backlog = autoscaler.lines().find_map(|line| line.trim().strip_prefix("query: ")).unwrap();
    system.workers[0].terminate().await;
    system.buy(Checkout::of("price_pack").user("ann")).await;
    assert_eq!(system.db.value(backlog).await, 1);
}
