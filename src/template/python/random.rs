//! Python's `random.Random`. With a seed it gives the same numbers, which playbooks rely on to keep
//! a host's cron minute or generated name stable.

use rand::Rng;
use rand_mt::Mt;
use sha2::{Digest, Sha512};

use crate::template::fault::{Result, fail};
use crate::template::object::{Python, Value, View};

/// Without a seed, numbers come from a generator that is fit for passwords.
pub struct Random(Option<Box<Mt>>);

impl Random {
    pub fn new(seed: Option<&Value>) -> Result<Self> {
        let Some(seed) = seed else { return Ok(Self(None)) };
        let big_endian = match seed.view() {
            View::Str(text) => [text.as_bytes(), &Sha512::digest(text)].concat(),
            View::Int(_) | View::Bool(_) => seed.integer()?.unsigned_abs().to_be_bytes().to_vec(),
            _ => return Err(seed.mismatch("a string or an integer as the seed")),
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let mut key: Vec<u32> = big_endian.rchunks(4).map(word).collect();
        while key.len() > 1 && key.last() == Some(&0) {
            key.pop();
        }
        Ok(Self(Some(Box::new(Mt::new_with_key(key)))))
    }

    pub fn below(&mut self, limit: u128) -> Result<u128> {
        let generator = match &mut self.0 {
            _ if limit == 0 => fail!("there is nothing to choose from"),
            None => return Ok(rand::rng().random_range(0..limit)),
            Some(generator) => generator,
        };
        let bits = 128 - limit.leading_zeros();
        loop {
            let word = |shift: u32| u128::from(generator.next_u32() >> (32 - (bits - shift).min(32))) << shift;
            let number = (0..bits).step_by(32).map(word).sum();
            if number < limit {
                return Ok(number);
            }
        }
    }

    pub fn index(&mut self, length: usize) -> Result<usize> {
        Ok(self.below(length as u128)? as usize)
    }

    pub fn text(&mut self, alphabet: &str, length: usize) -> Result<String> {
        let alphabet: Vec<char> = alphabet.chars().collect();
        (0..length).map(|_| Ok(alphabet[self.index(alphabet.len())?])).collect()
    }
}
