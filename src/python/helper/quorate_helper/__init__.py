"""Quorate's side of Ansible's Python API. `../mod.rs` says how requests reach it."""
