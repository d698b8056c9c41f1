//! Serves calls from several threads with one session, and reports what a call takes.
//!
//!     cd fixtures/models/keras_mlp
//!     cargo run --release --example serve_threads model inputs-0.npz

use std::error::Error;
use std::thread;
use std::time::Instant;

use tfinspect::{Model, Selection, SessionOptions, files};

const THREADS: usize = 2;
const CALLS_EACH: u32 = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, inputs] = arguments.as_slice() else { return Err("usage: serve_threads MODEL INPUTS.npz".into()) };
    let session = Model::open(model)?.session(&Selection::new(), &SessionOptions::default())?;
    let inputs = files::read_tensors(inputs)?;

    // The first call with a shape imports and plans the model, so a server makes it before it takes requests.
    let start = Instant::now();
    let first = session.run(inputs.clone())?;
    println!("first call: {:.1?}", start.elapsed());
    for note in session.notes() {
        eprintln!("{note}");
    }

    let serve = || -> tfinspect::Result<()> {
        let start = Instant::now();
        for _ in 0..CALLS_EACH {
            // A clone of a tensor shares its bytes.
            assert_eq!(session.run(inputs.clone())?, first);
        }
        println!("later calls: {:.1?} each", start.elapsed() / CALLS_EACH);
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS).map(|_| scope.spawn(serve)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;
    Ok(())
}
