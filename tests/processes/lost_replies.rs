//! A connection breaks at a commit, so the job cannot know whether the commit took effect.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread::spawn;

use batch_tests::for_pairings;
use batch_tests::program::{Pairing, counts};

use crate::*;

for_pairings!([SqliteAndPostgres, OnePostgres]: each_reply_is_lost_in_turn);
for_pairings!([SqliteAndPostgres]: each_commit_is_lost_in_turn);

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Commit,
    Reply,
}

/// Stands between a job and the test's server, and cuts the connection that makes the nth commit.
struct Proxy {
    address: SocketAddr,
    commits: Arc<AtomicU32>,
}

impl Proxy {
    fn start(server: String, nth: u32, loss: Loss) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), commits: Arc::default() };
        let commits = proxy.commits.clone();
        spawn(move || {
            for client in listener.incoming() {
                let (client, server) = (client.unwrap(), TcpStream::connect(&server).unwrap());
                let (commits, is_doomed) = (commits.clone(), Arc::new(AtomicBool::new(false)));
                let loses_reply = is_doomed.clone();
                relay(&server, &client, move |_| !loses_reply.load(SeqCst));
                relay(&client, &server, move |request| {
                    let strikes =
                        request.ends_with(b"COMMIT\0") && commits.fetch_add(1, SeqCst) + 1 == nth;
                    is_doomed.fetch_or(strikes, SeqCst);
                    !(strikes && loss == Loss::Commit)
                });
            }
        });
        proxy
    }
}

/// Copies until `passes` refuses some bytes, and then cuts both ends.
fn relay(from: &TcpStream, to: &TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && passes(&buffer[..length])
            && to.write_all(&buffer[..length]).is_ok()
        {}
        _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}

fn each_reply_is_lost_in_turn(pairing: Pairing) {
    cut_each_commit(pairing, Loss::Reply);
}

fn each_commit_is_lost_in_turn(pairing: Pairing) {
    cut_each_commit(pairing, Loss::Commit);
}

fn cut_each_commit(pairing: Pairing, loss: Loss) {
    for nth in 1.. {
        let program = fixture(pairing);
        let url = program.on_postgres[0].url();
        let server = url.rsplit_once('@').unwrap().1.split_once('/').unwrap().0;
        let proxy = Proxy::start(server.to_owned(), nth, loss);
        let by_proxy = url.replace(server, &proxy.address.to_string()) + "?sslmode=disable";
        let option = if pairing == Pairing::OnePostgres { "--repository" } else { "--database" };

        let ended = program.run(&format!("{BOTH} --chunk 5 --json {option} {by_proxy}")).exits(0);
        assert_eq!(counts(&ended.json()), [10, 10, 0, 0], "commit {nth}");
        assert_filled(&program, BOTH);
        assert_eq!(program.statuses(), ["COMPLETED"], "commit {nth}");
        if proxy.commits.load(SeqCst) < nth {
            return assert!(nth > 5, "the proxy saw too few commits");
        }
        ended.logs("trying again");
    }
}
