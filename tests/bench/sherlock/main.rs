//! The peer's side of the `read` benchmark: sherlock-driver MODE PASSES FILE...
//!
//! `render` and `lean` print the seconds that the passes took and the documents read. `list` prints a line for
//! each document: its UNID and its values that are plain text or one number, with tabs between them.

use std::{error::Error, fs::File, hint::black_box, io::Write, time::Instant};

use memmap2::MmapOptions;
use sherlock_nsf_parser::{BucketDescriptorBlock, Database, FieldKind, NoteItem, ResolvedNote, Timedate};

type Outcome = Result<(), Box<dyn Error>>;

fn each_document(path: &str, mut visit: impl FnMut(&Database, &BucketDescriptorBlock, &ResolvedNote)) -> Outcome {
    let file = File::open(path)?;
    let mut mapping = MmapOptions::new();
    // A large file is read whole, and a small one is mostly design and free space.
    if file.metadata()?.len() > 16 << 20 {
        mapping.populate();
    }
    // SAFETY: nothing writes to the file during the benchmark.
    let bytes = unsafe { mapping.map(&file)? };
    let database = Database::open(&bytes)?;
    let names = database.bucket_descriptor_block()?.ok_or("no table of names")?;
    for note in &database.enumerate_notes()?.notes {
        if note.header.is_document() && note.header.status_flags & 1 == 0 {
            visit(&database, &names, note);
        }
    }
    Ok(())
}

fn number(bytes: &[u8]) -> Option<f64> {
    bytes.try_into().ok().map(f64::from_le_bytes)
}

/// The least that gives a typed value: nothing is formatted, and a list of texts is not split.
fn decode_lean(item: &NoteItem, kind: FieldKind) {
    let words = || item.value.rchunks_exact(8);
    match kind {
        FieldKind::Number | FieldKind::NumberRange => words().for_each(|word| _ = black_box(number(word))),
        FieldKind::Time | FieldKind::TimeRange => {
            words().for_each(|word| _ = black_box(Timedate::from_bytes(word).map(|time| time.as_clock())))
        }
        _ => _ = black_box(item.as_text()),
    }
}

fn time(paths: &[String], passes: u32, decode: impl Fn(&NoteItem, FieldKind)) -> Outcome {
    let start = Instant::now();
    let mut documents = 0u64;
    for path in (0..passes).flat_map(|_| paths) {
        each_document(path, |database, names, note| {
            documents += 1;
            for item in database.note_items(note) {
                black_box(names.name(item.name_id));
                decode(&item, names.field_kind(item.name_id));
            }
            black_box(database.note_content(note));
        })?;
    }
    println!("{} {documents}", start.elapsed().as_secs_f64());
    Ok(())
}

fn list(path: &str) -> Outcome {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    each_document(path, |database, names, note| {
        let [file, id] = [note.header.file_identifier, note.header.note_identifier];
        let mut line = format!("{:08X}{:08X}{:08X}{:08X}", file.innards1, file.innards0, id.innards1, id.innards0);
        for item in database.note_items(note) {
            match (names.field_kind(item.name_id), number(item.value)) {
                (FieldKind::Text, _) if item.is_printable_text() => line += &format!("\t{}", item.as_text()),
                (FieldKind::Number, Some(value)) => line += &format!("\t{:X}", value.to_bits()),
                _ => {}
            }
        }
        writeln!(out, "{line}").expect("cannot write");
    })
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, mode, passes, paths @ ..] = &arguments[..] else {
        return Err("usage: sherlock-driver render|lean|list PASSES FILE...".into());
    };
    match mode.as_str() {
        "render" => time(paths, passes.parse()?, |item, kind| _ = black_box(item.render(kind))),
        "lean" => time(paths, passes.parse()?, decode_lean),
        _ => paths.iter().try_for_each(|path| list(path)),
    }
}
