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
    every_kind_of_workload_reports("grpc", "read-write-lock semaphore multi-lock barrier double-barrier counter ids queue group subscribe acknowledged children big-tree watches sessions pick registry-watch").await;
}

#[tokio::test]
async fn every_kind_of_workload_reports_over_zookeepers_protocol() {
    every_kind_of_workload_reports("zookeeper", "").await;
}

#[tokio::test]
async fn the_steps_file_has_the_steps_that_the_percentiles_come_from() {
    let (cluster, file) = (Cluster::lone().await, tempfile::NamedTempFile::new().unwrap());
    let steps = file.path().to_str().unwrap();
    let mut bench = cluster.spawn(&[
        "bench",
        "--warm",
        "0s",
        "--duration",
        "100ms",
        "--json",
        "--steps",
        steps,
        "lock-solo",
    ]);
    let row: Value = serde_json::from_str(&bench.line().await).unwrap();
    bench.finish().await.success();
    let milliseconds = |line: &str| {
        let (start, end) = line.split_once(' ').unwrap();
        (end.parse::<u64>().unwrap() - start.parse::<u64>().unwrap()) as f64 / 1e3
    };
    let mut times: Vec<_> = std::fs::read_to_string(steps).unwrap().lines().map(milliseconds).collect();
    times.sort_by(f64::total_cmp);
    let (median, reported) = (times[(times.len() - 1) / 2], row["p50_ms"].as_f64().unwrap());
    assert!((median - reported).abs() < 0.002 + reported / 500.0, "{median} ms in the file, but {row}");
}
