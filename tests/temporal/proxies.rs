//! A proxy between the launcher and the server, which limits its streams or loses its replies.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use batch_tests::process::{Process, wait_until};
use flate2::read::GzDecoder;

use crate::cluster::{Cluster, Target, total};
use crate::orders::{BAD, FILES, ROWS_PER_FILE, file_name};

/// The HTTP/2 setting MAX_CONCURRENT_STREAMS = 128.
const LIMIT_STREAMS: [u8; 6] = [0, 3, 0, 0, 0, 128];
const WORKFLOW: &[u8] = b"batch-partition";

#[derive(Default)]
struct Proxy {
    /// For each connection, its two ends and the requests to start a workflow that it has carried.
    connections: Mutex<Vec<([TcpStream; 2], usize)>>,
    /// While set, nothing is answered on a connection that has carried such a request.
    loses_replies: AtomicBool,
}

impl Proxy {
    /// Has the commands that the cluster makes from now on go through a proxy.
    fn put_before(cluster: &mut Cluster) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (proxy, server) =
            (Arc::<Self>::default(), std::mem::replace(&mut cluster.temporal, address));
        let shared = proxy.clone();
        spawn(move || {
            for (index, client) in listener.incoming().enumerate() {
                let ends = [client.unwrap(), TcpStream::connect(&server).unwrap()];
                let copy = || ends.each_ref().map(|end| end.try_clone().unwrap());
                shared.connections.lock().unwrap().push((copy(), 0));
                for relay in [Self::relay_requests, Self::relay_replies] {
                    let (shared, ends) = (shared.clone(), copy());
                    spawn(move || relay(&shared, index, ends));
                }
            }
        });
        proxy
    }

    fn relay_requests(
        &self,
        index: usize,
        [mut client, mut server]: [TcpStream; 2],
    ) -> io::Result<()> {
        let mut preface = [0; 24];
        client.read_exact(&mut preface)?;
        server.write_all(&preface)?;
        loop {
            let frame = read_frame(&mut client)?;
            let starts = message_in(&frame).windows(WORKFLOW.len()).any(|bytes| bytes == WORKFLOW);
            self.connections.lock().unwrap()[index].1 += usize::from(starts);
            server.write_all(&frame)?;
        }
    }

    fn relay_replies(
        &self,
        index: usize,
        [mut client, mut server]: [TcpStream; 2],
    ) -> io::Result<()> {
        // The server begins with its settings, of which the last of a kind counts.
        let mut settings = read_frame(&mut server)?;
        settings[2] += LIMIT_STREAMS.len() as u8;
        client.write_all(&[&settings[..], &LIMIT_STREAMS].concat())?;
        loop {
            let frame = read_frame(&mut server)?;
            if !(self.loses_replies.load(SeqCst) && self.starts()[index] > 0) {
                client.write_all(&frame)?;
            }
        }
    }

    fn starts(&self) -> Vec<usize> {
        self.connections.lock().unwrap().iter().map(|(_, starts)| *starts).collect()
    }

    fn cut_and_mend(&self) {
        let connections = self.connections.lock().unwrap();
        connections
            .iter()
            .flat_map(|(ends, _)| ends)
            .for_each(|end| _ = end.shutdown(Shutdown::Both));
        self.loses_replies.store(false, SeqCst);
    }
}

/// The client compresses each message, which follows the frame's header and five bytes of gRPC's.
fn message_in(frame: &[u8]) -> Vec<u8> {
    let mut message = Vec::new();
    _ = GzDecoder::new(frame.get(9 + 5..).unwrap_or_default()).read_to_end(&mut message);
    message
}

fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 9];
    stream.read_exact(&mut frame)?;
    frame.resize(9 + u32::from_be_bytes([0, frame[0], frame[1], frame[2]]) as usize, 0);
    stream.read_exact(&mut frame[9..])?;
    Ok(frame)
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn more_partitions_than_a_proxy_has_streams_all_run() {
    let mut cluster = Cluster::new(Target::Table).patient();
    let first = std::fs::read_to_string(cluster.path("in").join(file_name(0))).unwrap();
    let one_row: String = first.split_inclusive('\n').take(2).collect();
    for file in FILES..256 {
        std::fs::write(cluster.path("in").join(file_name(file)), &one_row).unwrap();
    }
    let proxy = Proxy::put_before(&mut cluster);
    let mut launcher = cluster.launch();
    launcher.wait_for("all are queued", || proxy.starts().iter().sum::<usize>() >= 256);
    assert!(proxy.starts().iter().all(|starts| *starts < 128), "{:?}", proxy.starts());

    let _worker = Process::start(cluster.command("first").args(["worker", "--threads", "8"]));
    let execution = launcher.wait().exits(0).json();
    assert_eq!(total(&execution, "written"), FILES * ROWS_PER_FILE - BAD + 256 - FILES);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_step_that_fails_does_not_run_again_because_the_reply_to_its_start_was_lost() {
    for has_ended in [false, true] {
        let mut cluster = Cluster::new(Target::Table).patient();
        (1..FILES).for_each(|file| {
            std::fs::remove_file(cluster.path("in").join(file_name(file))).unwrap()
        });
        let mut worker = cluster.worker("first");
        let proxy = Proxy::put_before(&mut cluster);
        proxy.loses_replies.store(true, SeqCst);
        cluster.connection.execute_batch("BEGIN; LOCK TABLE orders").unwrap();
        let launcher = Process::start(&mut cluster.launcher(0));
        worker.wait_for_log("] starts");
        if !has_ended {
            proxy.cut_and_mend();
            wait_until("the start is sent again", || proxy.starts().iter().sum::<usize>() > 1);
        }
        cluster.connection.execute_batch("COMMIT").unwrap();
        worker.wait_for_log("] failed");
        if has_ended {
            // Time for its workflow to end. If that is too short, this is the other case again.
            std::thread::sleep(std::time::Duration::from_secs(2));
            proxy.cut_and_mend();
        }
        launcher.wait().exits(1).logs("has no @");
        assert_eq!(worker.log().matches("] starts").count(), 1, "{}", worker.log());
    }
}
