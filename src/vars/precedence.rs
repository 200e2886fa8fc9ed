//! Ansible's order of precedence, as layers that are shared and searched, never copied into one.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Pile;
use crate::value::{Map, Value};

/// From the weakest to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// What flags and keywords imply, such as `ansible_user` for `-u`.
    Implied,
    PublicRoleDefaults,
    RoleDefaults,
    Inventory,
    Facts,
    Play,
    VarsFiles,
    PublicRoleVars,
    RoleVars,
    /// The `vars` of blocks, imports and the task.
    Task,
    IncludeVars,
    /// `set_fact` and `register`.
    Set,
    RoleParameters,
    IncludeParameters,
    Extra,
    RunMagic,
    PlayMagic,
    /// Which hosts the play and the batch still have.
    Roster,
    RoleMagic,
    /// What the user sets at the debugger's prompt.
    Debugger,
}

const LEVELS: usize = Level::Debugger as usize + 1;

#[derive(Debug, Clone, Default)]
pub struct Layers {
    levels: [Option<Map>; LEVELS],
    /// Those of the levels that were set from a [`Pile`].
    parts: Vec<(usize, Map)>,
}

impl Layers {
    pub fn set(&mut self, level: Level, variables: &Map) {
        self.levels[level as usize] = (!variables.is_empty()).then(|| variables.clone());
        self.parts.retain(|(own, _)| *own != level as usize);
    }

    pub fn set_pile(&mut self, level: Level, pile: &Pile) {
        self.set(level, &pile.whole);
        self.parts.extend(pile.parts.iter().map(|part| (level as usize, part.clone())));
    }

    /// Leaves only some of a level's variables.
    pub fn keep(&mut self, level: Level, is_kept: impl Fn(&str) -> bool) {
        let all = self.at(level).cloned().unwrap_or_default();
        self.set(level, &all.iter().filter(|(name, _)| name.as_str().is_some_and(&is_kept)).collect());
    }

    /// Empties the levels between the two.
    pub fn clear_between(&mut self, below: Level, above: Level) {
        let cleared = below as usize + 1..above as usize;
        self.parts.retain(|(own, _)| !cleared.contains(own));
        self.levels[cleared].fill(None);
    }

    pub fn at(&self, level: Level) -> Option<&Map> {
        self.levels[level as usize].as_ref()
    }

    /// The strongest value. With `merge_hashes`, a mapping takes in the mappings right below it.
    pub fn get(&self, name: &str, merge_hashes: bool) -> Option<Value> {
        let (level, strongest) = self.candidates(name).next()?;
        if !merge_hashes || level > Level::Extra as usize || strongest.as_map().is_none() {
            return Some(strongest.clone());
        }
        let in_parts = |(level, whole)| {
            let parts = self.parts.iter().rev().filter(move |(own, _)| *own == level);
            let whole = parts.clone().next().is_none().then_some(whole);
            parts.filter_map(|(_, part)| part.get(name)).chain(whole)
        };
        let maps: Vec<&Map> = self.candidates(name).flat_map(in_parts).map_while(Value::as_map).collect();
        let mut merged = Map::new();
        maps.into_iter().rev().for_each(|map| merged.combine(map, true));
        Some(merged.into())
    }

    /// The strongest value that the user gave: neither a host nor a default has a say in it.
    pub fn declared(&self, name: &str) -> Option<&Value> {
        let excluded = [Level::Implied as usize, Level::Facts as usize];
        self.candidates(name).find(|(level, _)| !excluded.contains(level)).map(|(_, value)| value)
    }

    /// Whether the value that wins is that of `level`.
    pub fn is_set_at(&self, level: Level, name: &str) -> bool {
        self.candidates(name).next().is_some_and(|(strongest, _)| strongest == level as usize)
    }

    pub fn is_set_above(&self, level: Level, name: &str) -> bool {
        self.candidates(name).next().is_some_and(|(strongest, _)| strongest > level as usize)
    }

    pub fn names(&self) -> IndexSet<Arc<str>> {
        let keys = self.levels.iter().flatten().flat_map(|map| map.keys());
        keys.filter_map(|key| if let Value::Str(name) = key { Some(name.clone()) } else { None }).collect()
    }

    fn candidates<'a>(&'a self, name: &str) -> impl Iterator<Item = (usize, &'a Value)> {
        self.levels.iter().enumerate().rev().filter_map(|(level, map)| Some((level, map.as_ref()?.get(name)?)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Level::*;
    use super::*;

    /// As Ansible's documentation lists them.
    const DOCUMENTED: [Level; 11] =
        [RoleDefaults, Inventory, Facts, Play, VarsFiles, RoleVars, Task, IncludeVars, Set, RoleParameters, Extra];

    fn value() -> impl Strategy<Value = Value> {
        (0..4i64).prop_map(Value::from).prop_recursive(2, 8, 3, |inner| {
            prop::collection::vec(("[ab]", inner), 0..3).prop_map(|entries| Value::Map(entries.into_iter().collect()))
        })
    }

    fn layer() -> impl Strategy<Value = Map> {
        prop::collection::vec(("[xyz]", value()), 0..3).prop_map(Map::from_iter)
    }

    proptest! {
        #[test]
        fn searching_the_layers_equals_folding_them(maps in prop::collection::vec(layer(), 11), merge: bool) {
            let (mut layers, mut folded) = (Layers::default(), Map::new());
            for (level, map) in DOCUMENTED.into_iter().zip(&maps) {
                layers.set(level, map);
                folded.combine(map, merge);
            }
            for name in ["x", "y", "z"] {
                prop_assert_eq!(layers.get(name, merge), folded.get(name).cloned());
                prop_assert_eq!(layers.names().contains(name), folded.contains(name));
            }
        }

        #[test]
        fn the_parts_of_a_pile_are_merged_one_by_one(maps in prop::collection::vec(layer(), 4), merge: bool) {
            let (mut layers, mut pile, mut folded) = (Layers::default(), Pile::default(), maps[0].clone());
            for map in &maps[1..] {
                pile.lay(map, merge);
                folded.combine(map, merge);
            }
            layers.set(RoleDefaults, &maps[0]);
            layers.set_pile(VarsFiles, &pile);
            for name in ["x", "y", "z"] {
                prop_assert_eq!(layers.get(name, merge), folded.get(name).cloned());
            }
        }

        #[test]
        fn facts_never_change_what_is_declared(inventory in layer(), facts in layer()) {
            let mut layers = Layers::default();
            layers.set(Inventory, &inventory);
            layers.set(Facts, &facts);
            for name in ["x", "y", "z"] {
                prop_assert_eq!(layers.declared(name), inventory.get(name));
            }
        }
    }
}
