//! ImageJ's block of labels, ranges and overlays. To TIFF it is plain bytes, yet ImageJ reads its
//! numbers in the file's byte order.

use super::tags::Field;

const LENGTHS: u16 = 50838;
const METADATA: u16 = 50839;

/// Turns the block round, for a file in the other byte order.
pub fn swap_metadata(fields: &mut [Field]) -> Option<()> {
    let lengths = fields.iter().find(|field| field.tag.to_u16() == LENGTHS)?.bytes.clone();
    let mut lengths = lengths.as_chunks().0.iter().map(|&bytes| u32::from_ne_bytes(bytes) as usize);
    let field = fields.iter_mut().find(|field| field.tag.to_u16() == METADATA)?;
    let mut block = field.bytes.to_vec();
    let swap = |bytes: &mut [u8], width: usize| bytes.chunks_mut(width).for_each(<[u8]>::reverse);

    // After a magic number, the header gives each kind of entry and how many there are of it.
    let (header, mut rest) = block.split_at_mut_checked(lengths.next()?)?;
    swap(header, 4);
    let words = Vec::from_iter(header.as_chunks().0.iter().skip(1).map(|&bytes| u32::from_ne_bytes(bytes)));
    for &[kind, count] in words.as_chunks().0 {
        let width = match &kind.to_be_bytes() {
            b"info" | b"labl" | b"prop" => 2,
            b"rang" => 8,
            _ => 1,
        };
        for _ in 0..count {
            let entry;
            (entry, rest) = rest.split_at_mut_checked(lengths.next()?)?;
            swap(entry, width);
        }
    }
    field.bytes = block.into();
    Some(())
}
