//! How long a supplier takes to answer a refresh, which Kanidm gives 5 s. A relay on loopback holds the watch.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use crate::{
    eventually,
    people::{self, Model},
    results::{Case, MIB, Measure, Results},
    support::{
        pair::{Link, peer_table},
        server::Server,
    },
};

const GAVE_UP: &str = "consumer response timeout";
/// No answer but a refresh is this long.
const REFRESH_BYTES: usize = 100_000;
/// An answer has ended after this much silence.
const SILENCE: Duration = Duration::from_secs(2);

struct Reply {
    took: Duration,
    bytes: usize,
}

/// It stops at the first size that fails every time.
pub fn run(sizes: &[u32], tries: u32, results: &Results) {
    let (mut supplier, mut consumer) = (Server::started(), Server::started());
    let (model, ..) = Model::add(&supplier);
    let certificate = supplier.certificate();
    supplier.configure(&peer_table(&consumer.replication_origin(), &consumer.certificate(), Link::AllowPull));
    consumer.kill();
    let mut present = 0;
    for &people in sizes {
        supplier.kill();
        add_rows(&supplier, (present..people).map(|number| model.clone_entry(number)));
        present = present.max(people);
        let (sheet, mut answered) = (results.of(Case::Seeding { people: present }), false);
        for _ in 0..tries {
            // A restored primary has just started, with nothing in its cache.
            supplier.kill();
            supplier.start();
            let (origin, replies) = relay(&supplier);
            consumer.configure(&peer_table(&origin, &certificate, Link::Pull { automatic_refresh: true }));
            people::replace_database(consumer.folder(), None);
            consumer.start();
            let (mut reply, mut gave_up) = (None, false);
            eventually("the supplier's answer", || {
                reply = replies.try_recv().ok();
                gave_up = consumer.log().contains(GAVE_UP);
                // It would apply the answer for minutes, or ask again.
                if gave_up || reply.is_some() {
                    consumer.kill();
                }
                reply.is_some()
            });
            let reply = reply.expect("an answer");
            sheet.add(Measure::Reply, reply.took.as_secs_f64());
            sheet.add(Measure::ReplySize, reply.bytes as f64 / MIB);
            sheet.add(Measure::GaveUp, f64::from(gave_up));
            answered |= !gave_up;
        }
        if !answered {
            return;
        }
    }
}

/// Indexing takes time that grows with the square of the size, and a refresh reads every entry anyway. So the
/// rows go in unindexed, and without the one index that a refresh would find its entries by, it scans the table.
fn add_rows(supplier: &Server, entries: impl Iterator<Item = String>) {
    let mut database = people::open(supplier.folder());
    let rows = database.transaction().expect("a transaction");
    for entry in entries {
        rows.execute("INSERT INTO id2entry (data) VALUES (?)", [entry.into_bytes()]).expect("the row is added");
    }
    rows.execute_batch("DROP TABLE IF EXISTS idx_pres_class").expect("the index is dropped");
    rows.commit().expect("the rows are saved");
}

/// An origin that leads to the supplier, and each refresh that passes through it.
fn relay(supplier: &Server) -> (String, Receiver<Reply>) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let origin = format!("repl://localhost:{}", listener.local_addr().expect("its address").port());
    let address = supplier.replication_origin().replace("repl://", "");
    let (sender, replies) = mpsc::channel();
    thread::spawn(move || {
        for consumer in listener.incoming().flatten() {
            let (supplier, sender) = (TcpStream::connect(&address).expect("the supplier listens"), sender.clone());
            thread::spawn(move || pass(consumer, supplier).map(|reply| sender.send(reply)));
        }
    });
    (origin, replies)
}

/// A refresh has a connection of its own. This reads the whole answer even if the consumer has gone.
fn pass(mut consumer: TcpStream, mut supplier: TcpStream) -> Option<Reply> {
    let (asked, mut from, mut to) = (Instant::now(), consumer.try_clone().ok()?, supplier.try_clone().ok()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    let (mut buffer, mut reply) = (vec![0; 1 << 20], Reply { took: Duration::ZERO, bytes: 0 });
    while let Ok(length @ 1..) = supplier.read(&mut buffer) {
        let _ = consumer.write_all(&buffer[..length]);
        reply = Reply { took: asked.elapsed(), bytes: reply.bytes + length };
        supplier.set_read_timeout((reply.bytes > REFRESH_BYTES).then_some(SILENCE)).ok()?;
    }
    (reply.bytes > REFRESH_BYTES).then_some(reply)
}
