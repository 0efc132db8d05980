//! The contents of files by sector, and what a power cut may leave of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;

const SECTOR: usize = 512;

/// A file at one moment. Sectors of zeros are left out.
#[derive(Default)]
pub struct Image {
    length: u64,
    sectors: BTreeMap<usize, Vec<u8>>,
}

impl Image {
    pub fn of(file: &File) -> Arc<Self> {
        let (mut image, mut buffer) = (Self::default(), vec![0; 128 * SECTOR]);
        loop {
            let length = file.read_at(&mut buffer, image.length).unwrap();
            let sectors = (image.length as usize / SECTOR..).zip(buffer[..length].chunks(SECTOR));
            let used = sectors.filter(|(_, bytes)| **bytes != [0; SECTOR]);
            image.sectors.extend(used.map(|(index, bytes)| (index, bytes.to_vec())));
            image.length += length as u64;
            if length < buffer.len() {
                return Arc::new(image);
            }
        }
    }
}

/// A file as of its last sync, and then as it was seen at later moments.
pub type History = Vec<Arc<Image>>;

/// A directory at the moment of a power cut: for each name, what it stood for at the last sync of
/// the directory, and what it stands for now.
#[derive(Default)]
pub struct Cut(pub BTreeMap<OsString, [Option<History>; 2]>);

impl Cut {
    /// Makes one of the directories that the cut may leave.
    pub fn leave(&self, directory: &Path, rng: &mut Rng) {
        fs::create_dir(directory).unwrap();
        for (name, entries) in &self.0 {
            if let Some(history) = &entries[rng.usize(..2)] {
                tear(history, &File::create(directory.join(name)).unwrap(), rng);
            }
        }
    }
}

/// Each sector, or each page, comes from any moment, and so does the length. Some files get none
/// of their unsynced writes, some all, and the others few, half or most.
fn tear(history: &History, file: &File, rng: &mut Rng) {
    let (share, grain) =
        (rng.choice([0.0, 0.1, 0.5, 0.9, 0.98, 1.0]).unwrap(), [1, 8][rng.usize(..2)]);
    let seed = rng.u64(..);
    let pick = |place: usize| {
        let mut rng = Rng::with_seed(seed ^ place as u64);
        match (rng.f64() < share, rng.f64() < share) {
            (false, _) => &history[0],
            (true, false) => &history[rng.usize(..history.len())],
            (true, true) => &history[history.len() - 1],
        }
    };
    for index in BTreeSet::from_iter(history.iter().flat_map(|image| image.sectors.keys())) {
        if let Some(bytes) = pick(index / grain).sectors.get(index) {
            file.write_all_at(bytes, (index * SECTOR) as u64).unwrap();
        }
    }
    file.set_len(pick(usize::MAX).length).unwrap();
}
