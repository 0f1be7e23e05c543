//! `latchd bench` runs, reports and cleans up. What it measures is not judged here.

use serde_json::Value;

use crate::harness::Cluster;

async fn every_kind_of_workload_reports(protocol: &str) {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let workloads = ["lock-solo", "lock-hot", "write", "read", "fanout"];
    let flags = ["bench", "--protocol", protocol, "--warm", "0s", "--duration", "2s", "--json"];
    let mut bench = cluster.spawn(&[&flags[..], &workloads].concat());
    for workload in workloads {
        let row: Value = serde_json::from_str(&bench.line().await).unwrap();
        assert_eq!(row["workload"], workload);
        assert!(
            row["per_s"].as_f64() > Some(0.0) && row["p50_ms"].as_f64() <= row["p99_ms"].as_f64(),
            "{row}"
        );
    }
    bench.finish().await.success();
    assert!(!client.list("/").recursive().await.unwrap().names.iter().any(|name| name.contains("bench")));
}

#[tokio::test]
async fn every_kind_of_workload_reports_over_grpc() {
    every_kind_of_workload_reports("grpc").await;
}

#[tokio::test]
async fn every_kind_of_workload_reports_over_zookeepers_protocol() {
    every_kind_of_workload_reports("zookeeper").await;
}
