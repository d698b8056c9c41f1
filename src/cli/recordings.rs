//! `--feed` and `--expect`, whose order on the command line says which belong together.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::api::{Recording, Values};

#[derive(Args)]
struct Flags {
    /// Inputs: an .npz, .safetensors or JSON file, KEY=FILE.npy, or a bare .npy for a single input
    #[arg(long, value_name = "FILE")]
    feed: Vec<PathBuf>,
    /// Compare the outputs with these recorded ones; tfconvert takes several, each after its own --feed
    #[arg(long, value_name = "WANT.npz")]
    expect: Vec<PathBuf>,
}

pub struct Recordings(Vec<Recording>);

impl Recordings {
    /// Empty if neither flag was given.
    pub fn all(&self) -> &[Recording] {
        &self.0
    }
}

fn recording(feeds: Vec<PathBuf>, expect: Option<PathBuf>) -> Recording {
    let mut recording = Recording::default();
    recording.feeds = feeds.into_iter().map(Values::from).collect();
    recording.expect = expect.map(Values::from);
    recording
}

impl FromArgMatches for Recordings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let Flags { feed, mut expect } = Flags::from_arg_matches(matches)?;
        if feed.is_empty() && expect.is_empty() {
            return Ok(Self(vec![]));
        }
        if expect.len() <= 1 {
            return Ok(Self(vec![recording(feed, expect.pop())]));
        }
        let places = |flag| matches.indices_of(flag).into_iter().flatten();
        let expect_places: Vec<usize> = places("expect").collect();
        let mut recordings: Vec<_> = expect.into_iter().map(|path| recording(vec![], Some(path))).collect();
        for (path, place) in feed.into_iter().zip(places("feed")) {
            let next_expect = expect_places.partition_point(|&other| other < place);
            let Some(recording) = recordings.get_mut(next_expect) else {
                let message = "a --feed comes after the last --expect; put each --expect after its own feeds";
                return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
            };
            recording.feeds.push(path.into());
        }
        Ok(Self(recordings))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for Recordings {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}
