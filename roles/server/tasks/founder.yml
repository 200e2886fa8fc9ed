---
- name: Give it another server to join through
  quorate.k3s.join_address:
