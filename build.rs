fn main() {
    // `include_dir!` cannot tell Cargo what it read.
    println!("cargo::rerun-if-changed=playbooks");
    println!("cargo::rerun-if-changed=roles");
    println!("cargo::rerun-if-changed=src/python/helper/quorate_helper");
}
