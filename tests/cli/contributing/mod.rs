//! The code that `CONTRIBUTING.md` shows, compiled.

mod gate;
mod module;

const PAGE: &str = include_str!("../../../CONTRIBUTING.md");

#[test]
fn the_page_shows_code_that_compiles() {
    let _ = (&module::MOTD, gate::no_reboot_is_due);
    let shown: Vec<_> = crate::docs::blocks(PAGE, "rust").collect();
    let [module, gate, filter] = shown[..] else { panic!("the page has {} pieces of code", shown.len()) };
    assert_eq!([module, gate], [include_str!("module.rs"), include_str!("gate.rs")]);
    let source: Vec<_> = include_str!("../../../src/template/filters/text.rs").lines().collect();
    filter.lines().for_each(|line| assert!(source.contains(&line), "text.rs no longer has: {line}"));
}
