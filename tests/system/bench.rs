//! `latchd bench` runs, reports and cleans up. What it measures is not judged here.

use serde_json::Value;

use crate::harness::{Cluster, until};

async fn every_kind_of_workload_reports(protocol: &str, more: &str) {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let workloads: Vec<_> =
        "lock-solo lock-hot write read fanout".split(' ').chain(more.split_whitespace()).collect();
    let flags =
        ["bench", "--protocol", protocol, "--warm", "0s", "--duration", "100ms", "--size", "4", "--json"];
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
    let is_left = |name: &String| name.contains("bench");
    until(async || !client.list("/").recursive().await.unwrap().names.iter().any(is_left)).await;
}

#[tokio::test]
async fn every_kind_of_workload_reports_over_grpc() {
    every_kind_of_workload_reports("grpc", "read-write-lock semaphore multi-lock barrier double-barrier counter ids queue group subscribe children big-tree watches sessions pick registry-watch").await;
}

#[tokio::test]
async fn every_kind_of_workload_reports_over_zookeepers_protocol() {
    every_kind_of_workload_reports("zookeeper", "").await;
}
