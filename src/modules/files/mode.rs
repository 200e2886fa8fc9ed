//! File modes, in octal or in the symbolic form of `chmod`.

use crate::modules::Failure;
use crate::value::Value;

const ALL_BITS: u32 = 0o7777;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mode {
    Exact(u32),
    Symbolic(Vec<Step>),
}

/// One operator of a clause, such as the `-w` of `ug+r-w`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    /// Empty means everybody, within the umask.
    classes: String,
    operator: char,
    rights: String,
}

impl Mode {
    /// A number is taken as it is, because YAML has already read `0644` as octal.
    pub fn parse(value: &Value) -> Result<Self, Failure> {
        let text = value.to_string();
        let mode = match value {
            Value::Int(bits) => u32::try_from(*bits).ok().map(Self::Exact),
            _ => match u32::from_str_radix(text.trim().trim_start_matches("0o"), 8) {
                Ok(bits) => Some(Self::Exact(bits)),
                Err(_) => text
                    .split(',')
                    .map(parse_clause)
                    .collect::<Option<Vec<_>>>()
                    .map(|all| Self::Symbolic(all.concat())),
            },
        };
        mode.filter(|mode| !matches!(mode, Self::Exact(bits) if *bits > ALL_BITS)).ok_or_else(|| {
            Failure::invalid(format!(
                "mode must be in octal or symbolic form, such as '0644' or 'u=rw,go=r', not '{text}'"
            ))
        })
    }

    pub fn apply(&self, current: u32, is_directory: bool, umask: u32) -> u32 {
        match self {
            Self::Exact(bits) => *bits,
            Self::Symbolic(steps) => steps.iter().fold(current, |mode, step| step.apply(mode, is_directory, umask)),
        }
    }
}

fn parse_clause(clause: &str) -> Option<Vec<Step>> {
    const OPERATORS: [char; 3] = ['+', '-', '='];
    let mut parts = clause.split(OPERATORS);
    let classes =
        parts.next().filter(|classes| *classes == "a" || classes.chars().all(|class| "ugo".contains(class)))?;
    let steps = clause.chars().filter(|letter| OPERATORS.contains(letter)).zip(parts).map(|(operator, rights)| {
        let is_valid = rights.chars().all(|right| "rwxXstugo".contains(right));
        is_valid.then(|| Step { classes: classes.into(), operator, rights: rights.into() })
    });
    steps.collect::<Option<Vec<_>>>().filter(|steps| !steps.is_empty())
}

impl Step {
    fn apply(&self, mode: u32, is_directory: bool, umask: u32) -> u32 {
        let class_bits = |class| match class {
            'u' => 0o4700,
            'g' => 0o2070,
            'o' => 0o1007,
            _ => ALL_BITS,
        };
        let right_bits = |right| match right {
            'r' => 0o444,
            'w' => 0o222,
            'x' => 0o111,
            'X' if is_directory || mode & 0o111 != 0 => 0o111,
            's' => 0o6000,
            't' => 0o1000,
            'u' => (mode >> 6 & 7) * 0o111,
            'g' => (mode >> 3 & 7) * 0o111,
            'o' => (mode & 7) * 0o111,
            _ => 0,
        };
        let affected = self.classes.chars().map(class_bits).reduce(|all, bits| all | bits);
        let bits = self.rights.chars().map(right_bits).fold(0, |all, bits| all | bits) & affected.unwrap_or(!umask);
        match self.operator {
            '+' => mode | bits,
            '-' => mode & !bits,
            _ => mode & !affected.unwrap_or(ALL_BITS) | bits,
        }
    }
}

/// As results and diffs show a mode.
pub fn octal(bits: u32) -> String {
    format!("0{bits:03o}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_apply_as_chmod_applies_them() {
        for (text, before, is_directory, after) in [
            ("644", 0o777, false, 0o644),
            ("0o2750", 0, true, 0o2750),
            ("u=rw,g=r,o=", 0o4777, false, 0o640),
            ("a+X", 0o644, false, 0o644),
            ("a+X", 0o744, false, 0o755),
            ("u=rwX,go=rX", 0o600, true, 0o755),
            ("+w", 0o444, false, 0o644),
            ("=rw", 0o777, false, 0o644),
            ("g=u-w", 0o700, false, 0o750),
            ("ug+s,o+t", 0o755, true, 0o7755),
        ] {
            assert_eq!(Mode::parse(&text.into()).unwrap().apply(before, is_directory, 0o022), after, "{text}");
        }
    }

    #[test]
    fn what_is_no_mode_is_refused() {
        for value in ["", "888", "rw", "u+q", "z=r", "ao=r", "u=r,", "17777"]
            .map(Value::from)
            .into_iter()
            .chain([Value::Int(-1)])
        {
            assert!(Mode::parse(&value).is_err(), "{value}");
        }
    }
}
