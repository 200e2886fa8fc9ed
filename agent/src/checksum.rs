use std::io::{self, BufRead, BufReader, Read, Write};

use sha2::Digest;

use crate::protocol::Algorithm;

impl Algorithm {
    /// The checksum of everything that `input` yields, in lower-case hexadecimal.
    pub fn digest(self, input: impl Read) -> io::Result<String> {
        let input: &mut dyn BufRead = &mut BufReader::with_capacity(1 << 16, input);
        match self {
            Self::Crc32 => crc32(input),
            Self::Md5 => digest::<md5::Md5>(input),
            Self::Sha1 => digest::<sha1::Sha1>(input),
            Self::Sha224 => digest::<sha2::Sha224>(input),
            Self::Sha256 => digest::<sha2::Sha256>(input),
            Self::Sha384 => digest::<sha2::Sha384>(input),
            Self::Sha512 => digest::<sha2::Sha512>(input),
        }
    }
}

fn digest<D: Digest + Write>(input: &mut dyn BufRead) -> io::Result<String> {
    let mut hasher = D::new();
    io::copy(input, &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}

fn crc32(input: &mut dyn BufRead) -> io::Result<String> {
    let mut hasher = crc32fast::Hasher::new();
    while let piece @ [_, ..] = input.fill_buf()? {
        hasher.update(piece);
        let length = piece.len();
        input.consume(length);
    }
    Ok(format!("{:08x}", hasher.finalize()))
}
